#include "engine/fitter.hpp"

#include <map>

#include "engine/families.hpp"

namespace latentcv {
namespace {

bool share_folds(const Model& a, const Model& b) {
  return &family_of(a) == &family_of(b) && a.preprocess == b.preprocess &&
         a.class_weights == b.class_weights;
}

}  // namespace

Fitter::Fitter(const Dataset& data, std::span<const Model> models, const Workload& workload)
    : data_(data), models_(models), workload_(workload) {
  std::vector<Index> all(models.size());
  std::iota(all.begin(), all.end(), 0);
  const auto same = [&](Index a, Index b) { return share_folds(models[a], models[b]); };
  for (auto& members : group_models(all, same)) groups_.push_back({std::move(members), {}});
  if (data.predictors) source_.emplace(Source{data, *data.predictors});
  for (Group& group : groups_) {
    const Model& model = models[group.members[0]];
    if (model.preprocess) continue;
    require(source_.has_value(), "A model without preprocessing needs X.");
    group.learners = family_of(model).learners(*source_, models, group.members, workload);
  }
}

void Fitter::run(std::span<const Job> jobs, const Sink& sink, Team& team) {
  std::vector<const Group*> preprocessed;
  for (Group& group : groups_) {
    if (models_[group.members[0]].preprocess) preprocessed.push_back(&group);
    for (auto& learner : group.learners) learner->run(jobs, sink, finished_, team);
  }
  for (Index job = 0; !preprocessed.empty() && job < std::ssize(jobs); ++job) {
    team.checkpoint();
    run_preprocessed(
        preprocessed, jobs[job],
        [&](Index, Index model, const Fold& fold, auto fit) {
          sink(job, model, fold, std::move(fit));
        },
        team);
  }
}

void Fitter::run_preprocessed(const std::vector<const Group*>& groups, const Job& job,
                              const Sink& sink, Team& team) {
  struct Known {
    Codes x_rows;
    Preprocessed result;
  };
  std::map<const Preprocess*, Known> known;
  for (const Group* group : groups) {
    const Model& model = models_[group->members[0]];
    Fold fold = make_fold(data_, model.class_weights, job);
    Known& rows = known[model.preprocess.get()];
    if (rows.x_rows != fold.x_rows) {
      rows = {fold.x_rows, (*model.preprocess)(fold.x_train(), fold.x_scored(), fold.y_train())};
    }
    require(rows.result.x.rows == fold.size(),
            "A preprocessing step must keep the number of rows.");
    const Predictors x(rows.result.x, rows.result.shape, rows.result.grid);
    scan_rows(x.table, team, "The preprocessed X of one fold");
    fold.x_rows = first_codes(fold.size());
    const Source source{data_, x, &fold};
    for (auto& learner : family_of(model).learners(source, models_, group->members, workload_))
      learner->run({&job, 1}, sink, finished_, team);
  }
}

}  // namespace latentcv
