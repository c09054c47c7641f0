#pragma once

#include "operators/cost_model.hpp"
#include "pls/components.hpp"

namespace latentcv {

/// Configurations that see the same lanes, and the operators that serve them.
class SharedLanes {
 public:
  SharedLanes(const Source& source, std::span<const Model> models, std::span<const Index> members,
              const Workload& workload, bool for_final_model);

  /// Where a configuration's fit comes from.
  struct Member {
    Index model, shared_run, filter;
  };

  const ResponseBasis& y_basis;
  LaneConfig config;
  std::vector<SharedRun> shared_runs;
  std::vector<Member> members;

  /// Runs `callbacks` on every job, but finishes only lanes that are not doubted, redoing the
  /// others. Adds the operators that ran to `names`.
  void run(std::span<const Job> jobs, const LaneCallbacks& callbacks, Team& team,
           std::set<std::string>& names);

 private:
  std::vector<Choice> chain_;
};

std::vector<std::unique_ptr<Learner>> pls_learners(const Source& source,
                                                   std::span<const Model> models,
                                                   std::span<const Index> members,
                                                   const Workload& workload);

}  // namespace latentcv
