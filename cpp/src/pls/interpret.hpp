// What a linear PLS model says about variables and rows. latentcv/fitted.hpp declares the rest.
#pragma once

#include "latentcv/fitted.hpp"
#include "operators/lane_config.hpp"

namespace latentcv {

/// T2 and Q for the rows of Z. `scores` (rows, components) are orthonormal over training rows of
/// this `total` weight, and `loadings` (p, components) go with them. If they are the rows of a
/// `fit`, its device takes the products.
Distances measure_rows(const Shifted& z, const Eigen::Ref<const Matrix>& scores,
                       const Matrix& loadings, double total, Team& team,
                       const LaneConfig* fit = nullptr);

}  // namespace latentcv
