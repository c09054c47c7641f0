// The table of built-in metrics.
#pragma once

#include "latentcv/scoring.hpp"
#include "scoring/prediction.hpp"

namespace latentcv {

/// A built-in metric. Most are functions of sums that can be merged over folds, so that no
/// prediction is kept; those without `tally` rank the predictions.
struct MetricDefinition {
  MetricInfo info;
  RequiredOutputs required;
  /// The sums number `fixed` and `per_response` for each response or class.
  Index fixed = 0;
  Index per_response = 0;
  /// Adds one fold's sums to `sums`, which start at zero. It may read only what is `required`.
  void (*tally)(const Truth&, const Prediction&, Index responses, double* sums) = nullptr;
  double (*score)(const double* sums, Index responses) = nullptr;
  /// The score of guessing, given the share of each class. If null, the baseline is the
  /// model with no components.
  double (*chance)(const Vector& shares) = nullptr;
  /// Joins the sums of `other` rows to `sums`. Null if they simply add.
  void (*merge)(const double* other, Index responses, double* sums) = nullptr;
};

/// Throws std::invalid_argument at an unknown name.
const MetricDefinition& metric_named(std::string_view name);

/// NaN for a zero denominator.
inline double ratio(double numerator, double denominator) {
  return denominator != 0 ? numerator / denominator : kNaN;
}

/// The median of the finite values; NaN if there are none.
double median_of(std::vector<double> values);

}  // namespace latentcv
