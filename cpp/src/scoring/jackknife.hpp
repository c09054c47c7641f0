// A pooled metric of a nested run, with the predictions of each unit deleted in turn.
#pragma once

#include "latentcv/uncertainty.hpp"
#include "scoring/deletion.hpp"

namespace latentcv {

/// Numbers the groups, or else the samples, that are tested and scored.
struct SamplingUnits {
  /// Throws std::invalid_argument unless the samples, rows and folds match each other.
  explicit SamplingUnits(const OuterPredictions& predictions);

  Codes of_sample;  ///< -1 if it is not scored, or never tested.
  Index count = 0;
  Index samples = 0;  ///< Those that have a unit.
};

/// Deletes units from one repeat at a time, in time that grows no faster than a sort's.
class UnitJackknife {
 public:
  /// Throws std::invalid_argument if what the metric reads is missing, or unless each repeat tests
  /// every scored sample once. The arguments must outlive it.
  UnitJackknife(const MetricDefinition& metric, const OuterPredictions& predictions);

  const SamplingUnits units;

  Index repeats() const { return given_.fold_repeats.back() + 1; }
  /// Whether a fit failed, and left a scored row without a class.
  bool lacks_labels() const { return lacks_labels_; }
  JackknifeScores scores(Index repeat) const;

 private:
  template <class Visit>
  void for_each_scored(Index repeat, const Visit& visit) const;
  Matrix sums_by_unit(Index repeat) const;
  JackknifeScores from_sums(Index repeat) const;
  JackknifeScores auroc(Index repeat) const;

  const MetricDefinition& metric_;
  const OuterPredictions& given_;
  const Index responses_;
  std::vector<Index> starts_;  ///< Each fold's first prediction.
  bool lacks_labels_ = false;
};

}  // namespace latentcv
