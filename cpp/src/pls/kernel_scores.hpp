// The scores of new rows under a fitted kernel PLS model.
#pragma once

#include "pls/settings.hpp"
#include "pls/state.hpp"

namespace latentcv {

/// The arrays that `kernel_scores` would otherwise work out in every call.
State prepare_kernel(const StateView& state);

Matrix kernel_scores(const LaneSettings& settings, const StateView& state, const Shifted& z,
                     Team& team);

}  // namespace latentcv
