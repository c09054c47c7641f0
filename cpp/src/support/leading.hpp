#pragma once

#include "support/dense.hpp"

namespace latentcv {

/// The largest eigenvalue of a positive semi-definite matrix, and its unit eigenvector.
/// The vector is accurate to rounding over the gap to the next eigenvalue, however small that is.
struct Leading {
  double value = 0;
  Vector vector;
};

Leading leading_eigenpair(const Matrix& symmetric);

/// left' * right, which must be symmetric but for rounding.
Matrix symmetric_product(const Eigen::Ref<const Matrix>& left,
                         const Eigen::Ref<const Matrix>& right);

/// The leading right singular vector and the singular value squared, from the smaller square.
Leading leading_right(const Eigen::Ref<const Matrix>& matrix);

}  // namespace latentcv
