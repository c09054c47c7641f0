#include "fpca/leave_one_out.hpp"

#include <map>

#include "fpca/folds.hpp"
#include "fpca/held_out.hpp"
#include "fpca/regressors.hpp"
#include "fpca/whole_responses.hpp"
#include "plan/fold_summaries.hpp"

namespace latentcv::fpca {
namespace {

const ClassWeights kNoClassWeights;

// Up to this many folds, it is as quick to add up each training set's own cells.
constexpr Index kMostAddedFolds = 64;

double whole_set_bytes(const Table& x) { return 48 * square(1.0 * std::min(x.rows, x.cols)); }

// The rows of the plan that train in some fold of the job's partition, with their rows of X and y.
Fold trainable_rows(const Job& job) {
  Fold all;
  for (Code row = 0; row < std::ssize(job.labels()); ++row) {
    if (trains(job.labels()[row], kOuterTest)) all.x_rows.push_back(row);
  }
  join_rows(*job.draw, all);
  return all;
}

class LeaveOneOutLearner final : public Learner {
 public:
  LeaveOneOutLearner(const Source& source, std::span<const Model> models,
                     std::vector<Index> members, const Workload& workload, OperatorKind form,
                     std::unique_ptr<Learner> refits)
      : source_(source),
        data_(source.data),
        models_(models),
        members_(std::move(members)),
        workload_(workload),
        form_(form),
        refits_(std::move(refits)),
        grid_(grid_of(source.x, options_of(models[members_[0]]))),
        by_sums_(data_.responses > 0 && !data_.has_classes()) {
    for (Index member : members_) {
      count_ = std::max(count_, models[member].counts.back());
      blocks_.push_back(workload.required.gaps ? Blocks(options_of(models[member]), grid_)
                                               : Blocks());
    }
  }

  void run(std::span<const Job> jobs, const Sink& sink, FinishedFits& finished,
           Team& team) override {
    std::vector<char> is_done(jobs.size());
    const Batch batch{jobs, sink, is_done, team};
    const std::vector<Partition> all = partitions(jobs);
    if (!all.empty()) {
      const double n = 1.0 * data_.rows, p = 1.0 * grid_.columns(), side = std::min(n, p);
      team.for_each_task(
          std::ssize(all), [&](Index i) { run_partition(batch, all[i]); },
          2 * kRates.flop * side * n * p +
              all[0].folds * seconds_per_fold(all[0].folds, std::ssize(all[0].first_jobs)),
          whole_set_bytes(source_.x.table));
    }
    std::vector<Job> rest;
    std::vector<Index> places;
    for (Index job = 0; job < std::ssize(jobs); ++job) {
      if (!is_done[job]) rest.push_back(jobs[job]), places.push_back(job);
    }
    finished[form_] += std::ssize(jobs) - std::ssize(rest);
    const auto to_places = [&](Index job, Index model, const Fold& fold, auto held_out) {
      sink(places[job], model, fold, std::move(held_out));
    };
    if (!rest.empty()) refits_->run(rest, to_places, finished, team);
  }

  bool merges_twins() const override { return false; }
  std::optional<double> summary_bytes() const override { return {}; }

 private:
  struct Batch {
    std::span<const Job> jobs;
    const Sink& sink;
    std::vector<char>& is_done;
    Team& team;
  };

  // Consecutive folds of one partition, in each draw that has the same rows of X in them.
  struct Partition {
    Index folds;
    std::vector<Index> first_jobs;
  };

  struct OfDraw {
    Index first_job;
    FoldSummaries folds;
    std::optional<WholeResponses> responses;
  };

  std::vector<Partition> partitions(std::span<const Job> jobs) const {
    std::vector<Partition> all;
    std::map<std::pair<const Split*, Index>, std::size_t> known;
    for (Index first = 0, end; first < std::ssize(jobs); first = end) {
      const Job& job = jobs[first];
      end = first + 1;
      if (job.split->fold < 0) continue;
      while (end < std::ssize(jobs) && jobs[end].shares_partition(job) &&
             jobs[end].split == job.split + (end - first))
        ++end;
      if (end == first + 1) continue;  // One fold has nothing to share.
      const std::size_t place =
          workload_.folds_stay
              ? known.try_emplace({job.split, end - first}, all.size()).first->second
              : all.size();
      if (place == all.size()) all.push_back({end - first, {}});
      all[place].first_jobs.push_back(first);
    }
    return all;
  }

  double seconds_per_fold(Index folds, Index draws) const {
    const double n = 1.0 * data_.rows, p = 1.0 * grid_.columns(), side = std::min(n, p);
    const double pairs =
        kRates.step * side * (form_ == OperatorKind::basis ? 5 * count_ : 10 * (side + 300));
    const double each = 20 * kRates.call + (by_sums_ ? 0 : kRates.step * n * square(count_ + 1.0));
    const double rows = by_sums_ ? n / folds : data_.responses > 0 || n <= p ? n : p;
    return pairs + kRates.copy * rows * p +
           (data_.responses > 0 ? each * draws : 100 * kRates.call);
  }

  void run_partition(const Batch& batch, const Partition& partition) const {
    const std::vector<Index>& firsts = partition.first_jobs;
    const Job& first_job = batch.jobs[firsts[0]];
    const std::unique_ptr<WholeSet> curves = whole_set(first_job, batch.team);
    std::vector<std::optional<OfDraw>> draws(firsts.size());
    batch.team.for_each_task(
        std::ssize(firsts),
        [&](Index i) {
          const Job& job = batch.jobs[firsts[i]];
          OfDraw& draw = draws[i].emplace(OfDraw{firsts[i], {data_, kNoClassWeights, job}, {}});
          if (by_sums_) draw.responses.emplace(data_, trainable_rows(job), *curves, batch.team);
        },
        kRates.copy * data_.rows * grid_.columns(), 32.0 * data_.rows);

    // The coordinates of several folds make one product, whose size may not depend on the batch.
    const double seconds = seconds_per_fold(partition.folds, std::ssize(firsts));
    const auto step =
        static_cast<Index>(std::clamp(1e-3 / seconds_per_fold(partition.folds, 1), 1.0, 96.0));
    const auto run_folds = [&](Index task) {
      const Index first = task * step, end = std::min(first + step, partition.folds);
      const auto tested = [&](Index from, Index to) {
        return draws[0]->folds.tested(first_job.split->fold + from, first_job.split->fold + to);
      };
      Fold chunk;
      chunk.x_rows.assign(tested(first, end).begin(), tested(first, end).end());
      join_rows(*first_job.draw, chunk);
      const Matrix coordinates = curves->coordinates(chunk.x_rows, batch.team);
      for (Index i = first; i < end; ++i) {
        const Index start = std::ssize(tested(first, i)), size = std::ssize(tested(i, i + 1));
        const auto fit = curves->without(Rows(chunk.x_rows).subspan(start, size),
                                         coordinates.middleCols(start, size), batch.team);
        if (fit) run_fold(batch, draws, i, *curves, *fit);
      }
    };
    batch.team.for_each_task(ceil_div(partition.folds, step), run_folds, seconds * step,
                             by_sums_ ? 0 : 24.0 * count_ * (data_.rows + grid_.columns()));
  }

  std::unique_ptr<WholeSet> whole_set(const Job& job, Team& team) const {
    Codes rows = trainable_rows(job).x_rows;
    if (form_ == OperatorKind::basis)
      return whole_spectrum(source_.x.table, grid_, std::move(rows), count_, team);
    const bool scale_channels = options_of(models_[members_[0]]).scale_channels;
    return whole_moments(source_.x, grid_, scale_channels, rows, count_, team);
  }

  void run_fold(const Batch& batch, std::span<const std::optional<OfDraw>> draws, Index number,
                const WholeSet& curves, const Downdated& fit) const {
    std::shared_ptr<const Regressors> regressors;
    for (const std::optional<OfDraw>& draw : draws) {
      const Index job = draw->first_job + number;
      batch.is_done[job] = true;
      if (draws.size() > 1) batch.team.checkpoint();
      if (data_.responses == 0) {
        reconstruct(batch, job, draw->folds.fold(batch.jobs[job], false),
                    curves.basis(fit, batch.team));
        continue;
      }
      if (by_sums_) {
        const Fold fold = draw->folds.fold(batch.jobs[job], false);
        if (const auto found = draw->responses->fit(fit, fold, count_)) {
          for (Index member : members_) batch.sink(job, member, fold, found);
          continue;
        }
      }
      const Fold fold = make_fold(data_, kNoClassWeights, batch.jobs[job]);
      if (!regressors)
        regressors =
            Regressors::of(curves.scores(fit, fold.x_rows, batch.team), data_, fold, batch.team);
      regress(batch, job, fold, *Regressors::for_draw(regressors, data_, fold, batch.team));
    }
  }

  void regress(const Batch& batch, Index job, const Fold& fold,
               const Regressors& regressors) const {
    for (Index member : members_) {
      batch.sink(
          job, member, fold,
          regressors.fit(data_, fold, models_[member].counts, options_of(models_[member]).firth,
                         batch.jobs[job].scores_training, batch.team));
    }
  }

  void reconstruct(const Batch& batch, Index job, const Fold& fold, const Basis& basis) const {
    for (std::size_t i = 0; i < members_.size(); ++i) {
      Matrix errors = curve_errors(source_.x.table, fold.x_scored().first(fold.n_test), grid_,
                                   basis, blocks_[i], batch.team);
      batch.sink(job, members_[i], fold, held_out_curves(std::move(errors), basis.count()));
    }
  }

  const Source& source_;
  const Dataset& data_;
  std::span<const Model> models_;
  std::vector<Index> members_;
  const Workload& workload_;
  const OperatorKind form_;
  std::unique_ptr<Learner> refits_;
  const Grid grid_;
  const bool by_sums_;
  Index count_ = 0;
  std::vector<Blocks> blocks_;
};

}  // namespace

std::optional<OperatorKind> whole_set_form(const Source& source, const Fpca& options,
                                           const Workload& workload) {
  const Table& x = source.x.table;
  if (source.one_set || options.smoothing) return {};
  const Rows labels = workload.plan.partitions.back();
  const Index folds = count_codes(labels),
              tested = std::ranges::count_if(labels, [](Code label) { return label >= 0; });
  const auto forced = workload.forced_operator;
  std::optional<OperatorKind> form;
  // All the components cost about as much as the leading ones of a tenth as many sets.
  if (folds > 1 && folds == tested && !options.scale_channels &&
      (forced ? forced == OperatorKind::basis : 10 * folds >= std::min(x.rows, x.cols))) {
    form = OperatorKind::basis;
  } else if (folds > kMostAddedFolds && x.cols < tested &&
             (!forced || forced == OperatorKind::moments)) {
    form = OperatorKind::moments;
  }
  return form && can_hold(whole_set_bytes(x)) ? form : std::nullopt;
}

std::unique_ptr<Learner> leave_one_out_learner(const Source& source, std::span<const Model> models,
                                               std::vector<Index> members, const Workload& workload,
                                               OperatorKind form, std::unique_ptr<Learner> refits) {
  return std::make_unique<LeaveOneOutLearner>(source, models, std::move(members), workload, form,
                                              std::move(refits));
}

}  // namespace latentcv::fpca
