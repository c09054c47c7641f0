#pragma once

#include "operators/lane.hpp"

namespace latentcv {

State fit_pls(const Dataset& data, const Model& model, Team& team);

/// The scores of new rows, as `x_scores` holds them for the training rows.
Matrix pls_scores(const Model& model, const StateView& state, const Table& x, Team& team);

/// Of the rows of Z, given their `scores` and the `loadings` that go with them. `basis` makes the
/// scores orthonormal over training rows of this `total` weight. If they are the rows of a `fit`,
/// its device takes the products.
Distances measure_rows(const Shifted& z, const Matrix& scores, const Matrix& loadings,
                       const Matrix& basis, double total, Team& team, const View* fit = nullptr);

}  // namespace latentcv
