#pragma once

#include "fpca/regression.hpp"
#include "model/learner.hpp"

namespace latentcv::fpca {

/// Of plain FPCA, from `curve_errors` of a basis with `rank` components. Counts past the rank
/// repeat its errors.
std::shared_ptr<const HeldOut> held_out_curves(Matrix errors, Index rank);

/// `columns` are the design's, for the fold's test rows.
std::shared_ptr<const HeldOut> held_out_regression(std::shared_ptr<const Matrix> columns,
                                                   const Dataset& data, const Fold& fold,
                                                   Path path);

}  // namespace latentcv::fpca
