// Held-out predictions and errors of the FPCA models.
#pragma once

#include "fpca/regression.hpp"
#include "model/learner.hpp"

namespace latentcv::fpca {

/// The fit of plain FPCA, from `curve_errors` of a basis with `rank` components. Counts past the
/// rank repeat its errors.
std::shared_ptr<const HeldOut> held_out_curves(Matrix errors, Index rank);

/// The fit of a regression. `columns` holds the design's rows for the fold's test curves.
std::shared_ptr<const HeldOut> held_out_regression(std::shared_ptr<const Matrix> columns,
                                                   const Dataset& data, const Fold& fold,
                                                   Path path);

}  // namespace latentcv::fpca
