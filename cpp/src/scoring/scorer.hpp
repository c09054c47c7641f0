// A metric, bound to the responses of one run.
#pragma once

#include "scoring/metrics.hpp"

namespace latentcv {

/// A metric, joined to the responses that it compares predictions with. Threads may share one.
class Scorer {
 public:
  /// Rows with an entry of 0 in `weights` are not scored. The other weights have no effect.
  /// Throws std::invalid_argument if the metric does not suit these responses.
  Scorer(const Metric& metric, Aggregate aggregate, ConstRowMap y, Rows labels, Code classes,
         std::span<const double> weights = {});

  const Metric& metric;
  const Aggregate aggregate;
  /// Null for a user's function.
  const MetricDefinition* const definition;
  const ConstRowMap y;
  const Rows labels;
  /// Columns of y, or classes; 1 for curves.
  const Index responses;
  const bool greater_is_better;
  RequiredOutputs required;

  /// The number of sums of a fold, or 0 if its predictions are kept instead.
  Index sums() const;
  /// The numbers kept of each prediction.
  Index kept_per_row() const;
  bool is(std::string_view name) const { return definition && definition->info.name == name; }
  /// Joins the sums of `other` rows to `total`.
  void merge(const double* other, double* total) const;
  Truth truth(Rows rows) const;
  /// The score of guessing, if that and not a fit without components is the baseline.
  std::optional<double> chance(Rows rows) const;

 private:
  std::span<const double> weights_;
};

}  // namespace latentcv
