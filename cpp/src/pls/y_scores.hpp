// The Y scores of the training rows. A fit keeps the little that they follow from, and `y_scores`
// in latentcv/fitted.hpp works them out when they are asked for.
#pragma once

#include "data/dataset.hpp"
#include "model/state.hpp"

namespace latentcv {

/// Keeps U = T `from_scores` + (Y - `y_mean`) `from_responses`, where T is `x_scores`. It takes no
/// more columns than Y or U has.
void keep_y_scores(const Dataset& data, const Vector& y_mean, const Matrix& from_scores,
                   const Matrix& from_responses, State& state, Team& team);

}  // namespace latentcv
