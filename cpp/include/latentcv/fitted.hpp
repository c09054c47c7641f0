// Fits one model to all rows, and applies it to new ones.
#pragma once

#include <map>
#include <string>

#include "latentcv/data.hpp"
#include "latentcv/model.hpp"

namespace latentcv {

/// A fitted model: named matrices, with a vector as one column.
using State = std::map<std::string, Array<double>>;
/// A borrowed `State`, as row-major tables of doubles.
using StateView = std::map<std::string, Table>;

StateView view(const State& state);

/// How a call on one model runs. `poll` is called about ten times a second; throw to cancel.
struct ExecutionOptions {
  int threads = 1;
  std::function<void(double)> poll = {};
};

/// `values` and `scores` are (counts, rows, responses or classes), and `labels` (counts, rows).
/// Under `Decision::calibrated` the values are probabilities, and the scores their logits.
struct Predictions {
  Array<double> values, scores;
  Array<Code> labels;
};

/// The parts of `Predictions` to make. The others stay empty, which saves time.
struct Outputs {
  bool values = true, scores = true, labels = true;
};

/// A linear model in raw units.
struct Coefficients {
  Array<double> slopes;  ///< (responses, columns)
  std::vector<double> intercepts;
};

struct Distances {
  std::vector<double> hotelling_t2, q_residuals;
};

/// Fits all rows with the last of the model's counts. Its steps must be built in. They are fitted
/// first, their state joins the model's, and `transform` and `predict` apply them to new rows.
State fit(const Data& data, const Model& model, const ExecutionOptions& execution = {});
/// The (rows, components) scores of new rows.
Array<double> transform(const Model& model, const StateView& state, const Table& x,
                        const ExecutionOptions& execution = {});
Predictions predict(const Model& model, const StateView& state, const Table& x,
                    std::span<const double> covariates = {}, const ExecutionOptions& execution = {},
                    Outputs outputs = {});
/// Arrays that `predict` would otherwise work out in every call with the model's last count. To
/// save that time, merge their view into the state's. They hold for this model only, and may be
/// none.
State prepare_predictions(const Model& model, const StateView& state);

// These need a linear PLS model. They describe the columns that its steps put out, except that the
// last refuses a model with steps.
/// The coefficients with `count` components. `discriminant` asks for LDA's class scores, or a
/// calibrated model's logits, in place of the 0/1 columns.
Coefficients coefficients(const StateView& state, Index count, bool discriminant = false);
/// (responses, columns): the variance that the fitted values explain, over the rest.
Array<double> selectivity_ratio(const StateView& state);
/// (training rows, components): what the earlier components leave of y, on each one's Y loadings.
Array<double> y_scores(const StateView& state);
/// The share of scaled X's sum of squares that the components explain, orthogonal ones included.
double explained_x(const StateView& state);
/// (rows, columns): the samples, in raw units, that have these scores on the first predictive and
/// the first orthogonal components. Both are in C order, and the second may be empty.
Array<double> reconstruct_x(const StateView& state, Index rows, std::span<const double> scores,
                            std::span<const double> orthogonal_scores = {});
/// Hotelling's T2 and the Q residual of each new row.
Distances distances(const StateView& state, const Table& x, const ExecutionOptions& execution = {});

}  // namespace latentcv
