#include "fpca/leave_one_out.hpp"

#include <map>

#include "fpca/folds.hpp"
#include "fpca/held_out.hpp"
#include "fpca/regressors.hpp"
#include "fpca/spectrum.hpp"
#include "plan/fold_summaries.hpp"
#include "support/precision.hpp"

namespace latentcv::fpca {
namespace {

const ClassWeights kNoClassWeights;

bool has_folds_of_one(Rows labels) {
  const Index tested = std::ranges::count_if(labels, [](Code label) { return label >= 0; });
  return tested > 1 && tested == count_codes(labels);
}

// The rows of the plan that train in some fold of the job's partition, with their rows of X and y.
Fold trainable_rows(const Job& job) {
  Fold all;
  for (Code row = 0; row < std::ssize(job.labels()); ++row) {
    if (trains(job.labels()[row], kOuterTest)) all.x_rows.push_back(row);
  }
  join_rows(*job.draw, all);
  return all;
}

// The sums from which least squares follows in every fold of one draw's partition.
class ResponseSums {
 public:
  ResponseSums(const Dataset& data, const Fold& all, const Spectrum& spectrum, Team& team)
      : data_(data), spectrum_(spectrum), n_train_(static_cast<double>(all.size() - 1)) {
    origin_ = data.y[all.y_rows[0]];
    Vector y(all.size()), by_row = Vector::Zero(data.rows);
    for (Index i = 0; i < y.size(); ++i) y[i] = data.y[all.y_rows[i]] - origin_;
    mean_ = y.mean();
    y.array() -= mean_;
    squares_ = y.squaredNorm();
    by_row(all.x_rows) = y;
    products_ = spectrum.whole_products(by_row, team);
  }

  // Nothing if the held-out response holds nearly all the variance.
  std::shared_ptr<const HeldOut> fit(const Spectrum::Without& without, const Fold& fold,
                                     Index count) const {
    const double stretch = spectrum_.stretch(), own = data_.y[fold.y_scored()[0]] - origin_ - mean_;
    const double squares = squares_ - stretch * square(own);
    if (!(precision::kMostCancellation * squares > squares_)) return nullptr;
    const auto& [values, vectors] = without.pairs;
    const Index size = 1 + values.size();
    Vector slopes(size);
    const auto tested = std::make_shared<Matrix>(1, size);
    slopes[0] = origin_ + (mean_ - (stretch - 1) * own);
    (*tested)(0) = 1;
    for (Index k = 0; k < values.size(); ++k) {
      const double unit = std::sqrt(n_train_ / values[k]),
                   score = stretch * vectors.col(k).dot(without.own);
      slopes[k + 1] = unit * (vectors.col(k).dot(products_) - score * own) / n_train_;
      (*tested)(k + 1) = unit * score;
    }
    return held_out_regression(tested, data_, fold,
                               least_squares_path(slopes, squares / n_train_, 1, count + 1));
  }

 private:
  const Dataset& data_;
  const Spectrum& spectrum_;
  double n_train_, origin_, mean_, squares_;
  Vector products_;
};

class LeaveOneOutLearner final : public Learner {
 public:
  LeaveOneOutLearner(const Source& source, std::span<const Model> models,
                     std::vector<Index> members, const Workload& workload,
                     std::unique_ptr<Learner> refits)
      : source_(source),
        data_(source.data),
        models_(models),
        members_(std::move(members)),
        workload_(workload),
        refits_(std::move(refits)),
        grid_(grid_of(source.x, options_of(models[members_[0]]))),
        by_sums_(data_.responses > 0 && !data_.has_classes() && data_.n_covariates == 0) {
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
          2 * kRates.flop * side * n * p + n * seconds_per_fold(all[0]), spectrum_bytes(source_));
    }
    std::vector<Job> rest;
    std::vector<Index> places;
    for (Index job = 0; job < std::ssize(jobs); ++job) {
      if (!is_done[job]) rest.push_back(jobs[job]), places.push_back(job);
    }
    finished[OperatorKind::basis] += std::ssize(jobs) - std::ssize(rest);
    const auto to_places = [&](Index job, Index model, const Fold& fold, auto held_out) {
      sink(places[job], model, fold, std::move(held_out));
    };
    if (!rest.empty()) refits_->run(rest, to_places, finished, team);
  }

  bool merges_twins() const override { return false; }
  std::optional<double> summary_bytes() const override { return {}; }

  static double spectrum_bytes(const Source& source) {
    return 48 * square(1.0 * std::min(source.x.table.rows, source.x.table.cols));
  }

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
      if (!has_folds_of_one(job.labels())) continue;
      const std::size_t place =
          workload_.folds_stay
              ? known.try_emplace({job.split, end - first}, all.size()).first->second
              : all.size();
      if (place == all.size()) all.push_back({end - first, {}});
      all[place].first_jobs.push_back(first);
    }
    return all;
  }

  double seconds_per_fold(const Partition& partition) const {
    const double n = 1.0 * data_.rows, p = 1.0 * grid_.columns(), side = std::min(n, p);
    const double each = 20 * kRates.call + (by_sums_ ? 0 : kRates.step * n * square(count_ + 1.0));
    const double rows = by_sums_ ? 0 : data_.responses > 0 || n <= p ? n : p;
    return 5 * kRates.step * side * count_ + kRates.copy * rows * p +
           (data_.responses > 0 ? each * std::ssize(partition.first_jobs) : 100 * kRates.call);
  }

  void run_partition(const Batch& batch, const Partition& partition) const {
    const std::vector<Index>& firsts = partition.first_jobs;
    const Spectrum spectrum(source_.x.table, grid_, trainable_rows(batch.jobs[firsts[0]]).x_rows,
                            count_, batch.team);
    std::vector<std::optional<FoldSummaries>> summaries(firsts.size());
    std::vector<std::optional<ResponseSums>> sums(firsts.size());
    batch.team.for_each_task(
        std::ssize(firsts),
        [&](Index draw) {
          const Job& job = batch.jobs[firsts[draw]];
          summaries[draw].emplace(data_, kNoClassWeights, job);
          if (by_sums_) sums[draw].emplace(data_, trainable_rows(job), spectrum, batch.team);
        },
        kRates.copy * data_.rows * grid_.columns(), 32.0 * data_.rows);

    // The scores of several curves make one product. A long task would hold up a cancellation.
    const double seconds = seconds_per_fold(partition);
    const auto step = static_cast<Index>(std::clamp(1e-3 / seconds, 1.0, 96.0));
    const auto run_folds = [&](Index task) {
      const Index first = task * step, count = std::min(step, partition.folds - first);
      Codes rows;
      for (Index i = first; i < first + count; ++i) {
        const Job& job = batch.jobs[firsts[0] + i];
        const Code row = summaries[0]->tested(job)[0];
        rows.push_back(job.draw->x_of.empty() ? row : job.draw->x_of[row]);
      }
      const Matrix scores = spectrum.whole_scores(rows, batch.team);
      for (Index i = 0; i < count; ++i) {
        const auto without = spectrum.without(rows[i], scores.row(i));
        std::shared_ptr<const Regressors> regressors;
        for (std::size_t draw = 0; without && draw < firsts.size(); ++draw) {
          const Index job = firsts[draw] + first + i;
          const Fold fold =
              summaries[draw]->fold(batch.jobs[job], !by_sums_ && data_.responses > 0);
          if (by_sums_) {
            const auto fit = sums[draw]->fit(*without, fold, count_);
            if (!fit) continue;
            for (Index member : members_) batch.sink(job, member, fold, fit);
          } else if (data_.responses == 0) {
            reconstruct(batch, job, fold, spectrum.basis(*without, batch.team));
          } else {
            if (!regressors) {
              regressors = Regressors::of(spectrum.scores(*without, fold.x_rows, batch.team), data_,
                                          fold, batch.team);
            }
            regress(batch, job, fold, *Regressors::for_draw(regressors, data_, fold, batch.team));
          }
          batch.is_done[job] = true;
        }
      }
    };
    batch.team.for_each_task(ceil_div(partition.folds, step), run_folds, seconds * step,
                             by_sums_ ? 0 : 24.0 * count_ * (data_.rows + grid_.columns()));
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
      Matrix errors = curve_errors(source_.x.table, fold.x_scored().first(1), grid_, basis,
                                   blocks_[i], batch.team);
      batch.sink(job, members_[i], fold, held_out_curves(std::move(errors), basis.count()));
    }
  }

  const Source& source_;
  const Dataset& data_;
  std::span<const Model> models_;
  std::vector<Index> members_;
  const Workload& workload_;
  std::unique_ptr<Learner> refits_;
  const Grid grid_;
  const bool by_sums_;
  Index count_ = 0;
  std::vector<Blocks> blocks_;
};

}  // namespace

bool leaves_one_out(const Source& source, const Fpca& options, const Workload& workload) {
  if (source.one_set || options.smoothing || options.scale_channels) return false;
  if (!has_folds_of_one(workload.plan.partitions.back())) return false;
  if (workload.forced_operator) return workload.forced_operator == OperatorKind::basis;
  // The whole decomposition costs about as much as a leading part for each tenth of its size.
  const Table& x = source.x.table;
  return 10 * count_codes(workload.plan.partitions.back()) >= std::min(x.rows, x.cols) &&
         can_hold(LeaveOneOutLearner::spectrum_bytes(source));
}

std::unique_ptr<Learner> leave_one_out_learner(const Source& source, std::span<const Model> models,
                                               std::vector<Index> members, const Workload& workload,
                                               std::unique_ptr<Learner> refits) {
  return std::make_unique<LeaveOneOutLearner>(source, models, std::move(members), workload,
                                              std::move(refits));
}

}  // namespace latentcv::fpca
