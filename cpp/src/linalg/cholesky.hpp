#pragma once

#include <cmath>

#include "support/dense.hpp"

namespace latentcv::fpca {

/// Overwrites the lower triangle of `matrix` with L of L L', and returns how many columns that
/// reached before a pivot at or under `floor`.
inline Index cholesky(Eigen::Ref<Matrix> matrix, double floor = 0) {
  const Index size = matrix.cols();
  for (Index k = 0; k < size; ++k) {
    auto column = matrix.col(k).tail(size - k);
    for (Index m = 0; m < k; ++m) column -= matrix(k, m) * matrix.col(m).tail(size - k);
    if (!(column[0] > floor)) return k;
    column /= std::sqrt(column[0]);
  }
  return size;
}

/// Replaces `rows` by rows L^-T, for the leading part of the triangle `lower` that fits it.
template <class RowsType>
void divide_by_transpose(RowsType&& rows, const Matrix& lower) {
  for (Index k = 0; k < rows.cols(); ++k) {
    for (Index m = 0; m < k; ++m) rows.col(k) -= lower(k, m) * rows.col(m);
    rows.col(k) *= 1 / lower(k, k);
  }
}

}  // namespace latentcv::fpca
