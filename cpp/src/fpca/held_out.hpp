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

/// A fit that is made whenever it is visited, for just the counts that are asked for.
using FitCounts = std::function<std::shared_ptr<const HeldOut>(std::span<const Index> counts)>;
std::shared_ptr<const HeldOut> held_out_on_demand(FitCounts fit);

}  // namespace latentcv::fpca
