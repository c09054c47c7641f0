// Gram matrices of the rows of a table.
#pragma once

#include "data/table.hpp"

namespace latentcv {

/// A square matrix whose columns are padded for `multiply`.
class SquareMatrix {
 public:
  SquareMatrix() = default;
  /// All zeros.
  SquareMatrix(Index size, Team& team);

  Index size() const { return size_; }
  Index stride() const { return padded_stride(size_); }
  double* data() const { return values_.data(); }
  auto map() const {
    return Eigen::Map<Matrix, 0, Eigen::OuterStride<>>(data(), size_, size_,
                                                       Eigen::OuterStride<>(stride()));
  }

 private:
  Index size_ = 0;
  Buffer values_;
};

/// Adds panel * panel' to the lower triangle of `out`, as `add_lower_square` does, on all threads.
void add_square(Index size, Index depth, Columns<const double> panel, Columns<double> out,
                Team& team);

/// The inner products of the rows over `cols` columns from `first_col`, in both triangles.
SquareMatrix gram_matrix(const Shifted& x, RowSet rows, Index first_col, Index cols, Team& team);

}  // namespace latentcv
