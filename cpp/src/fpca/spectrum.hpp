// All the components of one set of curves, from which the FPCA without any one of them follows.
#pragma once

#include <optional>

#include "fpca/basis.hpp"

namespace latentcv::fpca {

/// The whole singular value decomposition Z = U D V' of some curves, with unscaled channels. To
/// leave a curve out and centre the rest takes a square from D^2. Threads may share one.
class Spectrum {
 public:
  /// `count` is the number of components that the smaller sets are to have.
  Spectrum(const Table& x, const Grid& grid, Codes rows, Index count, Team& team);

  /// The FPCA of the other curves.
  struct Without {
    Code row;
    /// The scores of the curve that is left out, in the whole set.
    Vector own;
    /// The leading eigenpairs of the others' Z' Z, in the coordinates of V.
    Eigenpairs pairs;
  };

  Index rank() const { return squares_.size(); }
  /// The factor by which a curve lies further from the mean of the others than from that of all.
  double stretch() const { return 1 + 1 / static_cast<double>(rows_.size() - 1); }

  /// (rows, rank): the scores of some of the curves, in the whole set.
  Matrix whole_scores(Rows rows, Team& team) const;
  /// Their products with `values`, which has one for each row of X and 0 outside the set.
  Vector whole_products(const Vector& values, Team& team) const;

  /// Nothing if the result could differ from a refit by more than rounding.
  std::optional<Without> without(Code row, Vector own) const;
  /// The scores of some of the curves in that fit, up to sign.
  Matrix scores(const Without& fit, Rows rows, Team& team) const;
  Basis basis(const Without& fit, Team& team) const;

 private:
  Training training(Rows rows) const { return {x_, grid_, false, rows}; }

  const Table& x_;
  const Grid& grid_;
  const Codes rows_;
  const Side side_;
  Basis centre_;
  Vector squares_;
  /// Whichever is smaller: V, or U D with a row for each row of X. It has padding rows.
  Matrix vectors_;
  /// The components of each smaller set, or 0 if they cannot be found from these.
  Index count_ = 0;
};

}  // namespace latentcv::fpca
