// The functions that make up a model family. engine/families.cpp lists the families.
#pragma once

#include "latentcv/fitted.hpp"
#include "model/learner.hpp"

namespace latentcv {

/// Gathers the predictions of a fitted model, for each position among its counts.
struct Collector {
  /// Keeps the required parts of `prediction`. Positions must come in order from 0.
  void add(Index position, const Prediction& prediction);
  /// A (counts, rows, cols) array for a family that writes its predictions to `all` directly.
  Array<double> room(Index cols) const;

  RequiredOutputs required;
  Index counts, rows;
  Predictions all = {};
};

struct Family {
  /// Throws std::invalid_argument at options that no data with this many classes could serve.
  void (*check)(const Model& model, Code classes);
  /// Learners for the `members` of `models`, which have the same class weights and preprocessing.
  /// Throws std::invalid_argument or TooLargeError, before any fit, if they cannot run.
  /// `source`, `models` and `workload` outlive them.
  std::vector<std::unique_ptr<Learner>> (*learners)(const Source& source,
                                                    std::span<const Model> models,
                                                    std::span<const Index> members,
                                                    const Workload& workload);
  /// Fits all rows with the last of the model's counts.
  State (*fit)(const Dataset& data, const Model& model, Team& team);
  /// The (rows, components) scores of new rows.
  Matrix (*transform)(const Model& model, const StateView& state, const Table& x, Team& team);
  /// Adds to `out` a prediction of the new rows for each of the model's counts.
  void (*predict)(const Model& model, const StateView& state, const Table& x,
                  std::span<const double> covariates, Team& team, Collector& out);
  /// The message that refuses a GPU, or null if the family runs on one.
  const char* why_cpu_only = nullptr;
};

}  // namespace latentcv
