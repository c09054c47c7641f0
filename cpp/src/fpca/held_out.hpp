#pragma once

#include "engine/learner.hpp"
#include "fpca/design.hpp"

namespace latentcv::fpca {

/// Of plain FPCA, from `curve_errors` of a basis with `rank` components. Counts past the rank
/// repeat its errors.
std::shared_ptr<const HeldOut> held_out_curves(Matrix errors, Index rank);

/// Fits the regressions of `model` on the training rows of `fold`, whose design this is.
std::shared_ptr<const HeldOut> held_out_regression(const Design& design, const Dataset& data,
                                                   const Fold& fold, const Model& model,
                                                   bool scores_training, Team& team);

}  // namespace latentcv::fpca
