#pragma once

#include "operators/cost_model.hpp"

// What the models call when `Model::device` is set. All throw BackendError if it cannot serve.
namespace latentcv::device {

/// Refuses a model that has no device operators, and a device of another version.
void check_support(const Model& model);

/// As `choose_operators`. Every operator of the chain runs on the device.
std::vector<Choice> choose(const LaneConfig& config, const ProductCounts& counts,
                           const Workload& workload);

// The two products of the moments operator, with `rows` of X less its shift. Any thread may call.

/// With A = [the rows, each times its entry in the first column of `others`; `others`], adds the
/// first p + 1 columns of A' A to `products`, at least from the diagonal down.
void add_moments(const LaneConfig& config, Rows rows, const Matrix& others, Matrix& products);
Matrix project_rows(const LaneConfig& config, Rows rows, const Matrix& weights);

/// Some rows, and the same with a fitted model's means and factors.
struct Standardised {
  const Predictors& x;
  const Shifted& steps;
};

/// The rows times `weights`. A kernel model's rows are their kernel with the columns of `known`.
Matrix scores(const Model& model, const Standardised& rows, const Matrix& weights,
              const Matrix& known, double gamma, Team& team);

/// The squared norm of what each row of `scores` times loadings' leaves of its row.
Vector residuals(const Model& model, const Standardised& rows, const Matrix& scores,
                 const Matrix& loadings, Team& team);

}  // namespace latentcv::device
