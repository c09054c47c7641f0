#pragma once

#include "support/dense.hpp"

namespace latentcv {

/// The largest eigenvalue of a positive semi-definite matrix, and its unit eigenvector.
/// The vector is accurate to rounding over the gap to the next eigenvalue, however small that is.
struct Leading {
  double value = 0;
  Vector vector;
};

/// Of the symmetric product left' * right, which is not formed if it is large.
Leading leading_eigenpair(const Eigen::Ref<const Matrix>& left,
                          const Eigen::Ref<const Matrix>& right);

}  // namespace latentcv
