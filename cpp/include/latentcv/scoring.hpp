#pragma once

#include <string>

#include "latentcv/types.hpp"

namespace latentcv {

/// A built-in metric by `name`, or a `function` of your own.
struct Metric {
  std::string name = "rmse";
  /// Gets the rows of y and, for each, its predictions, its class code or its class scores.
  std::function<double(std::span<const Code>, const Array<double>&)> function = {};
  bool greater_is_better = false;  ///< Of `function`.
  bool uses_scores = false;        ///< Of `function`.
};

bool greater_is_better(const Metric& metric);

/// Score held-out predictions together, or average the scores of the folds.
enum class Aggregate { pooled, mean };

struct Rule {
  enum Kind { best, one_se, median };
  Kind kind = best;
  /// Instead of `kind`: a candidate, given the (folds, candidates) scores.
  std::function<Index(const Array<double>&)> function = {};
};

/// What a rule looks at, with one entry per candidate. A NaN score cannot be chosen.
struct CandidateScores {
  std::span<const double> aggregate;
  std::span<const Code> models;
  std::span<const Code> counts;
  bool greater_is_better = false;
  std::function<double(Index candidate)> standard_error;
  std::function<Array<double>()> fold_scores;
};

/// The chosen candidate; the first if no score is finite.
Index select(const Rule& rule, const CandidateScores& candidates);

/// Predictions made elsewhere, in C order. Whatever a metric does not read may be empty.
struct MetricInputs {
  Index rows = 0;
  std::span<const double> y;
  std::span<const Code> labels;
  Code classes = 0;
  std::span<const double> values;
  std::span<const double> scores;
  std::span<const Code> predicted;
  std::span<const Index> fold_sizes;       ///< Rows of a fold are adjacent. By default one fold.
  std::span<const double> training_means;  ///< Per fold, for Q2. By default the mean of y.
  std::span<const double> score_offsets;   ///< Per fold: what AUROC subtracts from the scores.
  std::span<const double> error_factors;   ///< Per fold: what each response's errors are times.
};

double evaluate(const std::string& metric, const MetricInputs& inputs, Aggregate aggregate);

/// (1 + b) / (1 + B), where B null scores are finite and b of them reach or tie the observed one.
double p_value(std::span<const double> null, double observed, bool upper);

}  // namespace latentcv
