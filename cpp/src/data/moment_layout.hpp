// Sums of products of columns over some rows, in a packed array. Sums over different rows add.
#pragma once

#include "data/outer_products.hpp"

namespace latentcv {

/// The moments of rows [x, 1, y], with `cols` entries in x. For each of the first cols + 1 columns
/// the array holds its products with itself and with those after it. The sum of y's squares is
/// last.
struct MomentLayout {
  Index cols;
  Index width;  ///< The length of a row: cols + 1 + the entries of y.

  Index size() const { return start(cols + 1) + 1; }
  /// The place of a column's product with itself.
  Index start(Index col) const { return col * width - col * (col - 1) / 2; }
  /// The place of the product of two columns, for row >= col.
  Index at(Index row, Index col) const { return start(col) + row - col; }

  /// Writes or adds to `sums` the moments of the `count` rows that `load` gives.
  void add_rows(Index count, const LoadVectors& load, double* sums, Write write) const;
  /// Returns the moments of `count` rows, with threads sharing those. Threads call `load` at once.
  Vector sum_rows(Index count, const LoadVectors& load, Team& team) const;
  /// Packs the lower triangle of the (width, cols + 1) `products`, and the `squares` of y.
  void pack(const Matrix& products, double squares, double* sums, Write write) const;

  /// out = X'X in, where both vectors have `cols` entries.
  void multiply(const double* sums, const double* in, double* out) const;
};

}  // namespace latentcv
