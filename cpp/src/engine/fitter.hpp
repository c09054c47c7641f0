// Hands each job to the learners, with any preprocessing first.
#pragma once

#include "model/learner.hpp"

namespace latentcv {

/// Fits every model on every job, sharing what the models have in common.
class Fitter {
 public:
  /// Throws, before any fit, if a model cannot run. The arguments must outlive it.
  Fitter(const Dataset& data, std::span<const Model> models, const Workload& workload);

  void run(std::span<const Job> jobs, const Sink& sink, Team& team);
  const FinishedFits& finished() const { return finished_; }

 private:
  struct Group {
    std::vector<Index> members;
    std::vector<std::unique_ptr<Learner>> learners;
  };

  void run_preprocessed(const std::vector<const Group*>& groups, const Job& job, const Sink& sink,
                        Team& team);

  const Dataset& data_;
  std::span<const Model> models_;
  const Workload& workload_;
  std::optional<Source> source_;
  std::vector<Group> groups_;
  FinishedFits finished_;
};

}  // namespace latentcv
