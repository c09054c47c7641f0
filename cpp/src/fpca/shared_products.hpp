// Products of X that many training sets share. A set reads only the entries of its own rows, or
// allows for the others' rounding, so a held-out curve cannot affect it. It gets the eigenpairs
// that those entries resolve, maybe none.
#pragma once

#include <optional>

#include "data/moment_layout.hpp"
#include "data/predictors.hpp"
#include "fpca/basis.hpp"

namespace latentcv::fpca {

/// The weighted inner products of all curves: one matrix, or one per channel if they are scaled.
class SharedGrams {
 public:
  SharedGrams(const Predictors& x, const Grid& grid, bool scale_channels, Team& team);

  struct Fit {
    Eigenpairs pairs;  ///< The leading eigenpairs of Z Z'.
    Vector mix;        ///< The factor of each matrix.
    Vector means;      ///< Each training curve's mean product with all of them.
  };

  Fit fit(Rows train, Index count, Team& team) const;
  /// The scores of `rows`, which start with the training rows of `fit`.
  Matrix scores(const Fit& fit, Rows rows, Team& team) const;

 private:
  /// Writes the mixed products of curve `row` with each of `others`.
  void gather(const Vector& mix, Code row, Rows others, double* out) const;

  bool scale_channels_;
  std::vector<SquareMatrix> matrices_;
  Vector levels_;  ///< The integrated square of the shift, per matrix.
};

/// The weighted moments of cells of rows, of which each training set is a union.
class CellMoments {
 public:
  /// `cells` has a code for each row of X, negative if it never trains.
  CellMoments(const Predictors& x, const Grid& grid, Codes cells, Team& team);

  /// The leading eigenpairs of Z' Z, with the centring that they belong to.
  std::optional<std::pair<Centring, Eigenpairs>> fit(const Training& training, Index count,
                                                     Team& team) const;

  /// The same for the first cell, less some of its rows. The pairs allow for the rounding of the
  /// difference.
  std::optional<std::pair<Centring, Eigenpairs>> fit_without(const Training& left_out, Index count,
                                                             Team& team) const;

  Index cell_count() const { return squares_.cols(); }
  Code cell_of(Index row) const { return cells_[row]; }
  /// The cells that a training set is made of, ascending.
  Codes cells_in(Rows train) const;
  /// The column sums over the rows of these cells, less the shift.
  Vector sums(Rows cells) const;

 private:
  LoadVectors loader(const Table& x, RowSet rows) const;
  /// `raws` has the squares of each column that set the rounding of the `packed` moments.
  std::optional<std::pair<Centring, Eigenpairs>> fit_moments(const Grid& grid, bool scale_channels,
                                                             const Eigen::Ref<const Vector>& packed,
                                                             const Vector& raws, Index count,
                                                             Team& team) const;
  Vector column_squares(const double* moments) const;
  /// The sum of each column, from an array of moments.
  Vector column_sums(const double* moments) const;

  const Vector& shift_;
  Vector roots_;
  Codes cells_;
  MomentLayout layout_;
  /// A column per cell, in that layout.
  Matrix squares_;
};

}  // namespace latentcv::fpca
