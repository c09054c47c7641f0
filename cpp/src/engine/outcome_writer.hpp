// Fills the `Outcome` of the observed run.
#pragma once

#include "engine/model_search.hpp"

namespace latentcv {

/// Records the run on the unpermuted data. Threads may record different splits or selections at
/// once.
class OutcomeWriter {
 public:
  /// If `is_flat`, the outcome lacks the tables by fold until `finish_flat`. That spares their
  /// memory while the fits run.
  OutcomeWriter(ModelSearch& search, const Plan& plan, Index selections, Outcome& outcome,
                bool is_flat = false);

  void fold(Index split, const Fold& fold);
  void fit(Index split, Index candidate, const Prediction& prediction);
  /// The curve of a selection whose folds start at split `first`. `rows` are those it tested.
  void curve(Index selection, Index first, const ScoreTable& score_table,
             std::span<const double> pooled, Index chosen, Rows rows);
  void finish_flat(const Plan& plan, ScoreTable score_table);

 private:
  ModelSearch& search_;
  Outcome& outcome_;
  bool is_flat_;
};

}  // namespace latentcv
