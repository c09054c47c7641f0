// The FPCA of a training set, from that of a slightly larger set.
#pragma once

#include <optional>

#include "data/predictors.hpp"
#include "fpca/basis.hpp"

namespace latentcv::fpca {

/// The FPCA of a whole set without a few of its curves.
struct Downdated {
  Rows left_out;
  /// Their coordinates, with a column for each.
  Matrix own;
  /// The leading eigenvalues of the other curves, with vectors that turn coordinates into scores.
  Eigenpairs pairs;
  /// Whether the scores' products with a response can come from those of the whole set.
  bool resolves_products = true;
  /// If finding the pairs gave it too.
  std::optional<Basis> basis = {};
};

/// The curves that train in some fold of a partition. Each has coordinates, which are linear in its
/// difference from their mean. Threads may share one.
class WholeSet {
 public:
  virtual ~WholeSet() = default;

  /// A column for each of some of the curves.
  virtual Matrix coordinates(Rows rows, Team& team) const = 0;
  /// The coordinates times `values`, which has a padded row for each row of X, and 0 outside the
  /// set.
  virtual Matrix products(const Matrix& values, Team& team) const = 0;

  /// Nothing if the result could differ from a refit by more than rounding.
  virtual std::optional<Downdated> without(Rows left_out, Matrix own, Team& team) const = 0;
  /// The scores of some of the curves in that fit, up to sign.
  virtual Matrix scores(const Downdated& fit, Rows rows, Team& team) const = 0;
  virtual Basis basis(const Downdated& fit, Team& team) const = 0;
};

/// Holds the whole singular value decomposition Z = U D V', with unscaled channels. It can leave
/// out one curve, which takes a square from D^2. `count` is the number of components wanted.
std::unique_ptr<WholeSet> whole_spectrum(const Table& x, const Grid& grid, Codes rows, Index count,
                                         Team& team);

/// Holds the moments, and solves an eigenproblem of their size for each fold.
std::unique_ptr<WholeSet> whole_moments(const Predictors& x, const Grid& grid, bool scale_channels,
                                        Rows rows, Index count, Team& team);

}  // namespace latentcv::fpca
