// The leading eigenpair of a symmetric matrix: by repeated squaring if it is small, and else by
// Lanczos.
#pragma once

#include "linalg/lanczos.hpp"

namespace latentcv {

/// The largest eigenvalue of a positive semi-definite matrix, and its unit eigenvector.
/// The vector is accurate to 1e-12 over the relative gap to the next one, however small that is.
struct Eigenpair {
  double value = 0;
  Vector vector;
};

Eigenpair leading_eigenpair(const Matrix& symmetric);

/// Up to `count` leading pairs at once, as far as rounding resolves them.
Eigenpairs leading_eigenpairs(const Matrix& symmetric, Index count);

/// left' * right, which must be symmetric but for rounding.
Matrix symmetric_product(const Eigen::Ref<const Matrix>& left,
                         const Eigen::Ref<const Matrix>& right);

/// The leading right singular vector and the singular value squared, from the smaller square.
Eigenpair leading_right(const Eigen::Ref<const Matrix>& matrix);

}  // namespace latentcv
