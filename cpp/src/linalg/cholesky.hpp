// The Cholesky factorisation L L' of a small matrix, and solves with it. Unlike Eigen's LLT, it
// tells how many columns were definite, and it needs no set-up, which dominates at these sizes.
#pragma once

#include <cmath>

#include "support/dense.hpp"

namespace latentcv {

/// Overwrites the lower triangle of `matrix` with L. Returns the number of columns that were done
/// before a pivot at or under `floor`, which is all of them if the matrix is definite.
inline Index cholesky(Eigen::Ref<Matrix> matrix, double floor = 0) {
  const Index size = matrix.cols();
  for (Index k = 0; k < size; ++k) {
    double* __restrict const column = &matrix(0, k);
    for (Index m = 0; m < k; ++m) {
      const double* const earlier = &matrix(0, m);
      for (Index i = k; i < size; ++i) column[i] -= earlier[k] * earlier[i];
    }
    if (!(column[k] > floor)) return k;
    const double inverse = 1 / std::sqrt(column[k]);
    for (Index i = k; i < size; ++i) column[i] *= inverse;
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

/// Replaces `x` by the solution of L L' x = x, for the leading part of `lower` that fits it.
inline void solve_cholesky(const Matrix& lower, Eigen::Ref<Vector> x) {
  const Index size = x.size();
  for (Index k = 0; k < size; ++k) {
    double value = x[k];
    for (Index m = 0; m < k; ++m) value -= lower(k, m) * x[m];
    x[k] = value * (1 / lower(k, k));
  }
  for (Index k = size - 1; k >= 0; --k) {
    double value = x[k];
    for (Index i = size - 1; i > k; --i) value -= lower(i, k) * x[i];
    x[k] = value * (1 / lower(k, k));
  }
}

}  // namespace latentcv
