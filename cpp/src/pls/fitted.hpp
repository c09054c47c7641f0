#pragma once

#include "engine/learner.hpp"

namespace latentcv {

State fit_pls(const Dataset& data, const Model& model, Team& team);

/// The scores of new rows, as `x_scores` holds them for the training rows.
Matrix pls_scores(const Model& model, const StateView& state, const Table& x, Team& team);

/// With those of the orthogonal components before them.
struct Placed {
  Matrix scores;
  Distances distances;
};
/// `scores` spares a pass over the rows if they are known.
Placed place_rows(const StateView& state, const Table& x, Team& team,
                  std::optional<Matrix> scores = {});

}  // namespace latentcv
