#include "engine/table_learners.hpp"

#include "engine/families.hpp"

namespace latentcv {

TableLearners::TableLearners(Source source, std::span<const Model> models,
                             std::span<const std::vector<Index>> groups, const Workload& workload)
    : source_(source) {
  for (const std::vector<Index>& group : groups) {
    std::ranges::move(family_of(models[group[0]]).learners(source_, models, group, workload),
                      std::back_inserter(learners_));
  }
}

FinishedFits TableLearners::run(const JobList& merged, const JobList& apart, const SplitSink& sink,
                                Team& team) {
  FinishedFits finished;
  for (const auto& learner : learners_) {
    const JobList& list = learner->merges_twins() ? merged : apart;
    const auto to_splits = [&](Index job, Index model, const Fold& fold, auto held_out) {
      const Index own = fold.n_test - fold.n_twin_test;
      if (list.jobs[job].tests_twin)
        sink(list.twin_places[job], model, fold, {held_out, {own, fold.n_twin_test}});
      sink(list.places[job], model, fold, {std::move(held_out), {0, own}});
    };
    learner->run(list.jobs, to_splits, finished, team);
  }
  return finished;
}

FinishedFits TableLearners::run(std::span<const Job> jobs, const SplitSink& sink, Team& team) {
  FinishedFits finished;
  const auto to_split = [&](Index job, Index model, const Fold& fold, auto held_out) {
    sink(job, model, fold, {std::move(held_out), {0, fold.n_test}});
  };
  for (const auto& learner : learners_) learner->run(jobs, to_split, finished, team);
  return finished;
}

std::optional<double> TableLearners::summary_bytes() const {
  double total = source_.x.form_bytes();
  for (const auto& learner : learners_) {
    const std::optional<double> bytes = learner->summary_bytes();
    if (!bytes) return {};
    total += *bytes;
  }
  return total;
}

}  // namespace latentcv
