#pragma once

#include <map>
#include <string>

#include "latentcv/data.hpp"
#include "latentcv/model.hpp"

namespace latentcv {

/// A fitted model: named matrices, with a vector as one column.
using State = std::map<std::string, Array<double>>;
/// The same, borrowed, as row-major tables of doubles.
using StateView = std::map<std::string, Table>;

StateView view(const State& state);

/// How a call on one model runs. `poll` is called about ten times a second; throw to cancel.
struct ExecutionOptions {
  int threads = 1;
  std::function<void(double)> poll = {};
};

/// For each of the model's counts: (counts, rows, ...).
struct Predictions {
  Array<double> values, scores;
  Array<Code> labels;
};

/// Which of those to make. The others stay empty, which saves time.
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

State fit(const Data& data, const Model& model, const ExecutionOptions& execution = {});
Array<double> transform(const Model& model, const StateView& state, const Table& x,
                        const ExecutionOptions& execution = {});
Predictions predict(const Model& model, const StateView& state, const Table& x,
                    std::span<const double> covariates = {}, const ExecutionOptions& execution = {},
                    Outputs outputs = {});

// These three need a linear PLS model.
/// With `discriminant`, those of LDA's class scores rather than of the indicators.
Coefficients coefficients(const StateView& state, Index count, bool discriminant = false);
Array<double> selectivity_ratio(const StateView& state);
Distances distances(const StateView& state, const Table& x, const ExecutionOptions& execution = {});

}  // namespace latentcv
