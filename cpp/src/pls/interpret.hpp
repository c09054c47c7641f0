// What a linear PLS model says about variables and rows. latentcv/fitted.hpp declares the rest.
#pragma once

#include "support/dense.hpp"

namespace latentcv {

/// Writes Hotelling's T2 for each row of `scores`, which are orthonormal over training rows of this
/// `total` weight.
void write_t2(const Eigen::Ref<const Matrix>& scores, double total, double* out);

}  // namespace latentcv
