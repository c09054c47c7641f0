// The eigenfunctions of one set of curves.
#pragma once

#include "data/table.hpp"
#include "fpca/grid.hpp"
#include "linalg/lanczos.hpp"

namespace latentcv::fpca {

struct SmoothFit;

/// One FPCA fit. Z is the training rows less `mean`, times `factors`.
struct Basis {
  Vector mean;
  Vector scales;  ///< Per channel.
  /// Each column's sum of squares about its mean, in data units. Only `centre` finds them.
  Vector spreads;
  Vector factors;
  Matrix weights;    ///< The leading right singular vectors of Z, as many as its rank allows.
  Vector squares;    ///< Their singular values, squared.
  double total = 0;  ///< The sum of the squares of Z.
  /// If the curves were smoothed, Z stands for the smooth ones, and only `Smoother` gives scores.
  std::shared_ptr<const SmoothFit> smooth;

  Index count() const { return weights.cols(); }
  Shifted scaled(const Table& x) const { return {x, mean.data(), factors.data()}; }
  Matrix scores(const Table& x, RowSet rows, Team& team) const {
    return count() > 0 ? project(scaled(x), rows, weights, team) : Matrix(rows.count, 0);
  }
  /// The weights in data units.
  auto eigenfunctions() const { return (weights.array().colwise() / factors.array()).matrix(); }
};

/// Makes the largest entry of each column positive, and returns the signs that did so.
Vector orient(Matrix& weights);

/// The curves of one training set, in which a row may repeat.
struct Training {
  const Table& x;
  const Grid& grid;
  bool scale_channels;
  Rows rows;

  Index size() const { return std::ssize(rows); }
};

/// Which square of Z some eigenpairs belong to: Z Z' has a row per curve, and Z' Z one per column.
enum class Side { curves, columns };

/// A channel's spread under this share of its level is rounding.
inline constexpr double kFlat = 8 * kEpsilon;

/// The share up to which a channel of `rows` curves counts as constant, and so cannot be scaled.
constexpr double flat_channel(Index rows) { return std::max(kFlat, constant_tolerance(rows)); }

/// The mean, scales and total of a basis with no components yet.
struct Centring {
  Basis basis;
  /// The largest singular value that the rounding of X alone could give Z.
  double noise = 0;
};

/// Throws std::invalid_argument if a channel to be scaled does not vary.
Centring centre(const Training& training, Team& team);

/// Extends the `known` leading eigenpairs to `count`, or to the rank of Z, as accurately as an SVD
/// of Z would. Each round removes the known ones from the data before it squares them.
Eigenpairs extend_eigenpairs(const Training& training, const Centring& centring, Side side,
                             Eigenpairs known, Index count, Team& team);

/// The weights of a basis that has all else, from the left singular vectors of Z.
Matrix weights_of_curves(const Training& training, const Basis& basis, Matrix vectors, Team& team);

/// The basis that `extend_eigenpairs` leads to.
Basis decompose(const Training& training, Centring centring, Side side, Eigenpairs known,
                Index count, Team& team);

}  // namespace latentcv::fpca
