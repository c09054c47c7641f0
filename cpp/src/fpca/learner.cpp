// FPCA's side of the fold loops.
#include "fpca/family.hpp"
#include "fpca/folds.hpp"
#include "fpca/held_out.hpp"
#include "fpca/leave_one_out.hpp"
#include "fpca/reconstruction.hpp"
#include "fpca/regressors.hpp"

namespace latentcv::fpca {
namespace {

// The model's options, after resetting those that do not affect the decomposition.
Fpca decomposition_options(const Model& model) {
  Fpca options = options_of(model);
  options.firth = false;
  options.gap_blocks = options.gap_buffer = 0;
  return options;
}

// Fits models that share each training set's decomposition.
class FpcaLearner final : public Learner {
 public:
  // With `outer_only`, it can expect little more than the outer folds of a nested run.
  FpcaLearner(const Source& source, std::span<const Model> models, std::vector<Index> members,
              const Workload& workload, bool outer_only)
      : source_(source), models_(models), members_(std::move(members)), workload_(workload) {
    for (Index member : members_) {
      check_data(source.data, models[member]);
      count_ = std::max(count_, models[member].counts.back());
    }
    const Fpca& options = options_of(models[members_[0]]);
    const Index limit = dimensions({source.x.shape, {}}, options.smoothing);
    const bool is_smooth = options.smoothing.has_value();
    DecompositionCounts counts;
    if (source.one_set) {
      counts.train_rows = source.one_set->n_train;
      if (count_ > std::min(counts.train_rows - 1, limit))
        PlanSizes(workload.plan).check_count(count_, limit, is_smooth);
    } else {
      const PlanSizes sizes(workload.plan);
      sizes.check_count(count_, limit, is_smooth);
      counts = survey(sizes);
      if (outer_only)
        counts = {.sets = sizes.nested ? 1.0 * workload.plan.outer_count() : 1,
                  .train_rows = sizes.largest};
    }
    counts.functions = !regresses();
    counts.components = count_;
    decomposer_.emplace(source.x, options, counts, workload.forced_operator);
    for (Index member : members_) {
      blocks_.push_back(workload.required.gaps
                            ? Blocks(options_of(models[member]), decomposer_->grid)
                            : Blocks());
    }
    const Dataset& data = source.data;
    const auto p = static_cast<double>(source.x.table.cols);
    by_sums_ = decomposer_->form() == OperatorKind::moments && can_use_sums() &&
               8 * (p + 2) * counts.cells * workload.draws_per_batch <= 2 * kBudget;
    if (source.shared_by_draws(workload)) {
      const auto affordable = [&](double rows) {
        return std::min(source.one_set ? 1 : std::ssize(workload.plan.splits),
                        static_cast<Index>(source.cache_bytes / kept_bytes(rows)));
      };
      kept_whole_ = affordable(1.0 * data.rows);
      kept_.resize(by_sums_ ? std::max(kept_whole_, affordable(p + data.rows - counts.train_rows))
                            : kept_whole_);
    }
  }

  void run(std::span<const Job> jobs, const Sink& sink, FinishedFits& finished,
           Team& team) override {
    const Index redone_before = decomposer_->redone();
    decomposer_->prepare(team);
    const std::vector<Set> sets = training_sets(jobs);
    const double seconds = seconds_per_job() * std::ssize(jobs) / std::ssize(sets);
    for (std::span rest(sets); !rest.empty();) {
      const std::span<const Set> ready = rest.first(prepare_cells(jobs, rest, team));
      std::vector<Set> left(ready.begin(), ready.end());
      if (by_sums_) regress_on_sums(jobs, left, sink, team);
      decomposer_->for_each_set(
          std::ssize(left), [&](Index i) { run_set(jobs, left[i], sink, team); }, seconds, team);
      rest = rest.subspan(ready.size());
    }
    const Index twins = std::ranges::count(jobs, true, &Job::tests_twin);
    finished[decomposer_->form()] +=
        std::ssize(jobs) + twins - (decomposer_->redone() - redone_before);
  }

  std::optional<double> summary_bytes() const override {
    if (!source_.one_set || kept_.empty() || !kept_[0]) return {};
    const Smoother* const smoother = decomposer_->smoother();
    return kept_bytes(1.0 * source_.data.rows) + 16.0 * source_.x.table.cols +
           (smoother ? smoother->curves().bytes() : 0);
  }

 private:
  // The jobs that train on the same rows of X.
  using Set = std::vector<Index>;
  using Sums = std::map<const Draw*, Matrix>;

  bool regresses() const { return source_.data.responses > 0; }
  bool can_use_sums() const {
    return regresses() && !source_.data.has_classes() && source_.data.n_covariates == 0;
  }

  double kept_bytes(double rows) const { return 8 * (rows + count_ + 1) * (count_ + 1); }

  double seconds_per_job() const {
    const double fits = source_.data.has_classes() ? 8.0 * count_ : 1;
    return kRates.step * fits * source_.x.table.rows * (count_ + 10);
  }

  DecompositionCounts survey(const PlanSizes& sizes) {
    const Plan& plan = workload_.plan;
    const Index columns = source_.x.table.cols;
    const auto draws = static_cast<double>(workload_.folds_stay ? 1 : workload_.draws);
    const Index repeat_cells =
        plan.outer_count() / plan.repeats() * (plan.has_twins() ? 1 : sizes.folds);
    const auto counts = [&](Index passes, Index cells) {
      return DecompositionCounts{.sets = draws * plan.training_sets(),
                                 .train_rows = sizes.largest,
                                 .passes = draws * passes,
                                 .cells = cells};
    };
    // Cells that serve a whole repeat take fewer passes over X, but each set adds up more of them.
    const DecompositionCounts by_repeat = counts(plan.repeats(), repeat_cells),
                              by_partition = counts(std::ssize(plan.partitions), sizes.folds + 1);
    const auto seconds = [&](const DecompositionCounts& own) {
      return moment_seconds(source_.x.table, own, can_use_sums() ? workload_.draws / draws : 0);
    };
    whole_repeats_ = plan.shares_inner_labels &&
                     4.0 * (repeat_cells + 2) * square(columns + 2) <= 2 * kBudget &&
                     seconds(by_repeat) <= seconds(by_partition);
    return whole_repeats_ ? by_repeat : by_partition;
  }

  // The number of the job's training set, if every draw has it, or -1.
  Index place(const Job& job) const {
    if (source_.one_set) return 0;
    const bool stays = workload_.folds_stay && job.draw->plan.get() == &workload_.plan;
    return stays ? job.split - workload_.plan.splits.data() : -1;
  }

  std::vector<Set> training_sets(std::span<const Job> jobs) const {
    std::vector<Set> sets;
    std::map<Index, std::size_t> set_of;
    for (Index job = 0; job < std::ssize(jobs); ++job) {
      const Index split = place(jobs[job]);
      const std::size_t set =
          split < 0 ? sets.size() : set_of.try_emplace(split, sets.size()).first->second;
      if (set == sets.size()) sets.emplace_back();
      sets[set].push_back(job);
    }
    return sets;
  }

  std::shared_ptr<const Regressors>* kept(const Job& job) {
    const Index split = place(job);
    return split >= 0 && split < std::ssize(kept_) ? &kept_[split] : nullptr;
  }

  // Readies the moments for the first of `sets`, and returns how many of them these serve.
  std::size_t prepare_cells(std::span<const Job> jobs, std::span<const Set> sets, Team& team) {
    if (decomposer_->form() != OperatorKind::moments) return sets.size();
    const auto by_repeat = [&](const Job& job) {
      return whole_repeats_ && job.draw->plan->shares_inner_labels;
    };
    const auto key = [&](const Job& job) {
      return std::pair(place(job) < 0 ? job.draw : nullptr,
                       by_repeat(job) ? job.split->repeat : job.split->partition);
    };
    const Job& first = jobs[sets[0][0]];
    std::size_t served = 0;
    bool needed = by_sums_;
    for (; served < sets.size() && key(jobs[sets[served][0]]) == key(first); ++served) {
      const auto* slot = kept(jobs[sets[served][0]]);
      needed |= !slot || !*slot;
    }
    // A draw's address may be another draw's in the next batch, so only shared cells carry over.
    const Code name = place(first) < 0 ? -1 : key(first).second;
    if (needed && (name < 0 || name != cells_in_use_)) {
      cells_in_use_ = -1;
      decomposer_->use_cells(cells_for(first, by_repeat(first)), team);
      cells_in_use_ = name;
    }
    return served;
  }

  // Leaves in `sets` the jobs that need the training scores after all.
  void regress_on_sums(std::span<const Job> jobs, std::vector<Set>& sets, const Sink& sink,
                       Team& team) {
    Sums sums;
    std::vector<const Draw*> draws;
    for (const Set& set : sets) {
      for (Index job : set) {
        if (sums.try_emplace(jobs[job].draw).second) draws.push_back(jobs[job].draw);
      }
    }
    const Predictors& x = source_.x;
    team.for_each_task(
        std::ssize(draws),
        [&](Index i) {
          sums.at(draws[i]) =
              response_sums(x, source_.data, *draws[i], decomposer_->moments(), team);
        },
        2 * kRates.copy * x.table.rows * x.table.cols, 8.0 * x.table.rows);
    const double each = seconds_per_job() / 10 * std::ssize(draws);
    decomposer_->for_each_set(
        std::ssize(sets), [&](Index i) { regress_set_on_sums(jobs, sets[i], sums, sink, team); },
        each, team, false);
    std::erase_if(sets, [](const Set& set) { return set.empty(); });
  }

  void run_set(std::span<const Job> jobs, const Set& set, const Sink& sink, Team& team) {
    const Fold first = make_fold(source_.data, {}, jobs[set[0]]);
    if (!regresses()) return reconstruct(first, set, sink, team);
    auto* slot = kept(jobs[set[0]]);
    const Dataset& data = source_.data;
    const auto shared =
        slot && *slot && !(*slot)->summed
            ? *slot
            : Regressors::of(decomposer_->scores(first.x_rows, first.n_train, count_, team), data,
                             first, team);
    if (slot && !*slot && place(jobs[set[0]]) < kept_whole_) *slot = shared;
    const auto regress = [&](Index job, const Fold& fold) {
      const auto own = Regressors::for_draw(shared, data, fold, team);
      const bool scores_training = jobs[job].scores_training;
      // A draw asks its outer fits for one count only, and each of Firth's fits stands alone.
      const bool waits = slot && *slot == own && jobs[job].split->inner < 0 && data.has_classes();
      for (Index member : members_) {
        const bool firth = options_of(models_[member]).firth;
        if (waits && firth) {
          sink(job, member, fold, held_out_on_demand([=, &data, &team](auto counts) {
                 return own->fit(data, fold, counts, firth, scores_training, team);
               }));
        } else {
          sink(job, member, fold,
               own->fit(data, fold, models_[member].counts, firth, scores_training, team));
        }
      }
    };
    team.for_each_task(
        std::ssize(set),
        [&](Index i) {
          i == 0 ? regress(set[0], first) : regress(set[i], make_fold(data, {}, jobs[set[i]]));
        },
        seconds_per_job(), 8.0 * first.size() * (count_ + 4));
  }

  void regress_set_on_sums(std::span<const Job> jobs, Set& set, const Sums& sums, const Sink& sink,
                           Team& team) {
    const Fold first = make_fold(source_.data, {}, jobs[set[0]]);
    auto* slot = kept(jobs[set[0]]);
    const auto shared = slot && *slot ? *slot : summed_regressors(first, team);
    if (!shared->summed) return;
    if (slot) *slot = shared;
    const SummedDesign& design = *shared->summed;
    const auto regress = [&](Index i) {
      const Job& job = jobs[set[i]];
      const std::optional<Path> path = design.fit(sums.at(job.draw), source_.data);
      if (!path) return;
      // Draws share a set only if they leave X in place, so its rows are the plan's.
      Fold totals_only_fold;
      if (i > 0) {
        totals_only_fold.totals_only = true;
        totals_only_fold.n_train = first.n_train;
        totals_only_fold.n_test = first.n_test;
        totals_only_fold.n_twin_test = first.n_twin_test;
        totals_only_fold.x_rows.assign(first.x_scored().begin(), first.x_scored().end());
        join_rows(*job.draw, totals_only_fold);
      }
      const Fold& fold = i > 0 ? totals_only_fold : first;
      for (Index member : members_)
        sink(set[i], member, fold,
             held_out_regression({shared, &design.tested}, source_.data, fold, *path));
      set[i] = -1;
    };
    team.for_each_fit(std::ssize(set), regress,
                      (20 * kRates.call + kRates.step * design.tested.size()) * std::ssize(set));
    std::erase(set, -1);
  }

  std::shared_ptr<const Regressors> summed_regressors(const Fold& fold, Team& team) const {
    auto shared = std::make_shared<Regressors>();
    if (const std::optional<Basis> basis =
            decomposer_->basis_from_moments(fold.x_train(), count_, team))
      shared->summed = SummedDesign::of(source_.x, fold, *basis, decomposer_->moments(), team);
    return shared;
  }

  void reconstruct(const Fold& fold, const Set& set, const Sink& sink, Team& team) const {
    const Basis basis = decomposer_->basis(fold.x_train(), count_, team);
    for (std::size_t i = 0; i < members_.size(); ++i) {
      const auto fit =
          held_out_curves(decomposer_->errors(basis, fold.x_train(),
                                              fold.x_scored().first(fold.n_test), blocks_[i], team),
                          basis.count());
      for (Index job : set) sink(job, members_[i], fold, fit);
    }
  }

  const Source& source_;
  std::span<const Model> models_;
  std::vector<Index> members_;
  const Workload& workload_;
  Index count_ = 0;
  std::optional<Decomposer> decomposer_;
  std::vector<Blocks> blocks_;
  bool whole_repeats_ = false;
  Code cells_in_use_ = -1;
  bool by_sums_ = false;

  /// By split, for the draws of later batches. Only the first few may hold their training rows.
  std::vector<std::shared_ptr<const Regressors>> kept_;
  Index kept_whole_ = 0;
};

}  // namespace

std::vector<std::unique_ptr<Learner>> learners(const Source& source, std::span<const Model> models,
                                               std::span<const Index> members,
                                               const Workload& workload) {
  std::vector<std::unique_ptr<Learner>> found;
  const auto same = [&](Index a, Index b) {
    return decomposition_options(models[a]) == decomposition_options(models[b]);
  };
  for (auto& group : group_models(members, same)) {
    const auto form = whole_set_form(source, options_of(models[group[0]]), workload);
    std::unique_ptr<Learner> learner =
        std::make_unique<FpcaLearner>(source, models, group, workload, form.has_value());
    if (form)
      learner = leave_one_out_learner(source, models, group, workload, *form, std::move(learner));
    found.push_back(std::move(learner));
  }
  return found;
}

}  // namespace latentcv::fpca
