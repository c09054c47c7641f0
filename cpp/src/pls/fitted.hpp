#pragma once

#include "operators/lane.hpp"

namespace latentcv {

State fit_pls(const Dataset& data, const Model& model, Team& team);

/// The scores of new rows, as `x_scores` holds them for the training rows.
Matrix pls_scores(const Model& model, const StateView& state, const Table& x, Team& team);

/// Of the rows of Z, given their `scores`, which are orthonormal over training rows of this `total`
/// weight, and the `loadings` that go with them. If they are the rows of a `fit`, its device takes
/// the products.
Distances measure_rows(const Shifted& z, const Eigen::Ref<const Matrix>& scores,
                       const Matrix& loadings, double total, Team& team,
                       const LaneConfig* fit = nullptr);

}  // namespace latentcv
