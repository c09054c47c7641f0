// Products of X and X' with many vectors at once.
#pragma once

#include "data/table.hpp"
#include "support/buckets.hpp"

namespace latentcv {

/// Products of a shifted table X with the columns of a matrix. Results have padding rows after
/// their own. A column's bits do not depend on the others. Threads may share one.
class TableProducts {
 public:
  /// With `in_place`, a few vectors meet X where it lies, and their bits depend on how many they
  /// are. Otherwise X is copied a tile at a
  /// time, or once and for all if it is small.
  TableProducts(const Table& table, Vector shift, bool in_place, Team& team);

  Shifted x() const { return {table_, shift_.data()}; }

  /// Some neighbouring columns, and the ascending rows outside which they are zero.
  struct Support {
    Index count;
    Codes rows;
  };

  /// X times `variables`, which has a row per column of X.
  Matrix times(const Eigen::Ref<const Matrix>& variables, Team& team) const;
  /// X' times `samples`. `supports` lets it skip rows that are zero.
  Matrix transposed_times(const Matrix& samples, Team& team,
                          std::span<const Support> supports = {}) const;
  /// X' w above (X o X)' w, for each column w.
  Matrix column_sums(const Matrix& weights, Team& team) const;
  /// The column sums for weights that are 1 on an ascending list of rows.
  Matrix column_sums(std::span<const Codes> rows, Team& team) const;

  /// X diag(scales) X' samples, with a column of scales for each sample vector.
  Matrix scaled_square_times(const Eigen::Ref<const Matrix>& scales, const Matrix& samples,
                             std::span<const Support> supports, Team& team) const;

  /// X v and X' diag(weights) X v in one pass, in place. The rows of X must be contiguous.
  std::pair<Vector, Vector> fused_normal_product(const Vector& variables, const Vector& weights,
                                                 Team& team) const;

 private:
  class Reader;

  bool reads_in_place(Index vectors) const;

  const Table& table_;
  Vector shift_;
  bool in_place_;
  /// Strips of columns, each stored by row, and strips of rows, each stored by column.
  Buffer column_strips_, row_strips_;
};

/// The squared norm of each row of Z - scores * loadings'. Z must have factors.
Vector squared_residuals(const Shifted& z, const Eigen::Ref<const Matrix>& scores,
                         const Eigen::Ref<const Matrix>& loadings, Team& team);

}  // namespace latentcv
