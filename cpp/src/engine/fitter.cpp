#include "engine/fitter.hpp"

#include "engine/families.hpp"

namespace latentcv {

Fitter::Fitter(const Dataset& data, std::span<const Model> models, const Workload& workload)
    : data_(data), models_(models), workload_(workload), root_(step_tree(data, models, workload)) {
  if (root_.groups.empty()) return;
  require(data.predictors.has_value(), "A model without steps needs X.");
  const Predictors& x = data.predictors->read_with(missing_taken(models, root_.groups));
  learners_of_x_.emplace(Source{data, x}, models, root_.groups, workload);
}

void Fitter::run(std::span<const Job> jobs, const SplitSink& sink, Team& team) {
  // With a fold for each row, lists of the jobs would take as much memory as their predictions.
  const bool has_twins =
      std::ranges::any_of(jobs, [](const Job& job) { return job.draw->plan->has_twins(); });
  if (!has_twins && root_.children.empty()) return count(learners_of_x_->run(jobs, sink, team));
  const JobList merged = merge_twins(jobs), apart = list_jobs(jobs);
  if (learners_of_x_) count(learners_of_x_->run(merged, apart, sink, team));
  if (root_.children.empty()) return;
  const StepRows all_rows({first_codes(data_.rows), {}, {}}, data_.rows);
  StepOutput x(data_, root_);
  run_children(root_, x, {merged, apart, all_rows, sink, team});
}

void Fitter::run_children(const StepNode& node, StepOutput& output, const Share& share) {
  for (const StepNode& child : node.children) {
    if (child.reads == node.reads) {
      run_node(child, output, &child == &node.children.back(), share);
    } else {
      run_by_training_set(child, output, share);
    }
  }
}

void Fitter::run_node(const StepNode& node, StepOutput& input, bool last_reader,
                      const Share& share) {
  StepOutput output(input, node, share.rows, last_reader);
  if (!node.groups.empty()) run_models(node, output, share);
  run_children(node, output, share);
}

void Fitter::run_by_training_set(const StepNode& node, StepOutput& input, const Share& share) {
  const std::vector<JobList> lists =
      node.reads == StepReads::training_x ? by_split(share.merged) : by_job(share.merged);
  const auto run_list = [&](Index i) {
    const ClassWeights& class_weights = models_[node.first_model].class_weights;
    const StepRows rows(training_set(data_, class_weights, lists[i].jobs[0]), data_.rows);
    run_node(node, input, false, {lists[i], lists[i], rows, share.sink, share.team});
  };
  const Table& table = input.share(node, share.team).x;
  if (node.needs_calling_thread) {
    for (Index i = 0; i < std::ssize(lists); ++i) share.team.checkpoint(), run_list(i);
  } else {
    // A step or a first fit takes a few passes over the table, and a further fit about 100 calls.
    const double values = 1.0 * table.rows * table.cols;
    const double seconds = 2 * kRates.step * values * (node.n_steps + node.n_tables) +
                           100 * kRates.call * lists[0].size() * node.n_tables;
    share.team.for_each_task(std::ssize(lists), run_list, seconds,
                             8 * values * (node.n_tables > 1 ? 2 : 1));
  }
  input.unshare();
}

void Fitter::run_models(const StepNode& node, StepOutput& output, const Share& share) {
  const auto run_on = [&](Prepared& prepared) {
    count(prepared.learners->run(share.merged, share.apart, share.sink, share.team));
  };
  Kept* const kept = kept_for(node, share);
  if (kept && kept->summary) {
    try {
      return run_on(*kept->summary);
    } catch (const ValuesDropped&) {
      // The jobs run again from the table. Those that had ended give the same fits once more.
      kept->summary.reset();
    }
  }
  const Missing missing = missing_taken(models_, node.groups);
  const Samples samples =
      kept && kept->table ? *kept->table : output.checked_samples(share.team, missing);
  std::unique_ptr<Prepared> prepared(
      new Prepared{Predictors(samples.x, samples.shape, samples.coordinates, samples.origins)});
  const Source source = source_of(node, prepared->x.read_with(missing), share);
  prepared->learners.emplace(source, models_, node.groups, workload_);
  run_on(*prepared);

  if (!kept || kept->table) return;
  const std::optional<double> summary = prepared->learners->summary_bytes();
  if (summary && *summary <= source.cache_bytes) {
    prepared->x.drop_values();
    kept->summary = std::move(prepared);
  } else if (8.0 * data_.rows * std::max(samples.x.cols, samples.x.row_stride) <=
             source.cache_bytes) {
    output.protect();
    kept->table = samples;
  }
}

Source Fitter::source_of(const StepNode& node, const Predictors& x, const Share& share) const {
  // Every table has an equal part of the room for each training set that it serves.
  const double room = (kCacheBytes + 8.0 * data_.rows * x.table.cols) / root_.n_tables;
  if (node.reads == StepReads::own_row) return {data_, x, {}, room};
  const TrainingSet& set = share.rows.set;
  const Index tested =
      std::ssize(set.others[0]) + (share.merged.jobs[0].tests_twin ? std::ssize(set.others[1]) : 0);
  const Index draws = node.reads == StepReads::training_x ? workload_.draws : 1;
  return {data_, x, Source::OneSet{std::ssize(set.train), tested, draws},
          room / workload_.plan.training_sets()};
}

Fitter::Kept* Fitter::kept_for(const StepNode& node, const Share& share) {
  if (node.reads == StepReads::training_y || workload_.draws <= workload_.draws_per_batch)
    return nullptr;
  const std::lock_guard lock(guard_);
  return &kept_[{&node, node.reads == StepReads::own_row ? nullptr : share.merged.jobs[0].split}];
}

void Fitter::count(const FinishedFits& finished) {
  const std::lock_guard lock(guard_);
  for (const auto& [kind, splits] : finished) finished_[kind] += splits;
}

}  // namespace latentcv
