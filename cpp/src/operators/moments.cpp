// The `moments` operator: X'X and X'y per cell of rows, added up for each lane.
#include <cmath>
#include <map>

#include "operators/cost_model.hpp"
#include "operators/moment_lane.hpp"
#include "plan/fold_summaries.hpp"

namespace latentcv {
namespace {

// The jobs of one draw that share their cells.
class MomentPass {
 public:
  MomentPass(const LaneConfig& config, std::span<const Job> jobs, Index first_job,
             const LaneCallbacks& callbacks, Team& team, LaneCost cost)
      : config_(config),
        layout_(config),
        jobs_(jobs),
        first_job_(first_job),
        callbacks_(callbacks),
        team_(team),
        cost_(cost) {
    Index outputs = 0;
    std::vector<Index> firsts;
    for (Index job = 0; job < std::ssize(jobs); ++job) {
      if (job == 0 || jobs[job].split->partition != jobs[job - 1].split->partition) {
        const Index folds = count_codes(jobs[job].labels());
        partitions_.push_back(
            {jobs[job].labels(), folds, std::max<Index>(1, ceil_div(folds, kMostBins)), outputs});
        outputs = partitions_.back().output(kOuterTest) + 1;
        firsts.push_back(job);
      }
      partition_of_.push_back(static_cast<Code>(partitions_.size() - 1));
      output_of_.push_back(static_cast<Code>(partitions_.back().output(jobs[job].split->fold)));
    }
    summaries_.resize(firsts.size());
    team.parallel_for(
        std::ssize(firsts),
        [&](Index f) {
          summaries_[f].emplace(config.source.data, config.class_weights, jobs[firsts[f]]);
        },
        3 * kRates.step * config.source.data.rows * std::ssize(firsts));
    moments_.emplace(config, layout_, *jobs[0].draw, partitions_, class_factors(outputs), team);
    // The folds of one bin weigh the classes differently, so their sums are kept apart by class.
    const auto has_bins = [](const auto& partition) { return partition.span > 1; };
    if (config.class_weights.empty() || std::ranges::none_of(partitions_, has_bins)) return;
    for (Index label = 0; label < config.source.data.classes; ++label) {
      Matrix factors = Matrix::Zero(outputs, config.source.data.classes);
      factors.col(label).setOnes();
      by_class_.emplace_back(config, layout_, *jobs[0].draw, partitions_, factors, team);
    }
  }

  void run() {
    // Lanes that test the same inner fold share nearly all their test rows, and score them
    // together.
    std::map<std::pair<Code, Code>, Codes> together;
    Codes binned(jobs_.size(), -1);
    for (Code job = 0; job < std::ssize(jobs_); ++job) {
      const Code fold = jobs_[job].split->fold;
      if (is_binned(job)) {
        binned[job] = output_of_[job];
      } else {
        // The other outer folds are numbered anew for each, so their first row names them.
        const Code tested = jobs_[job].draw->plan->has_twins()
                                ? summaries_of(job).tested(jobs_[job]).front()
                                : fold;
        together[{tested, fold < 0 || jobs_[job].scores_training ? job : -1}].push_back(job);
      }
    }
    std::vector<Codes> blocks;
    for (auto& [key, jobs] : together) blocks.push_back(std::move(jobs));
    std::ranges::stable_sort(blocks, std::greater(), &Codes::size);
    const auto alone = std::ranges::find(blocks, 1u, &Codes::size);
    for (const std::span part :
         {std::span(blocks.begin(), alone), std::span(alone, blocks.end())}) {
      const double lanes = static_cast<double>(part.empty() ? 0 : part[0].size());
      const bool rescores =
          !part.empty() &&
          rescores_training(config_.source.data, config_.class_weights, jobs_[part[0][0]]);
      const double bytes = rescores ? 8.0 * config_.source.data.rows * (config_.components + 4)
                                    : cost_.bytes * lanes;
      team_.for_each_task(
          std::ssize(part), [&](Index i) { run_block(part[i], nullptr); },
          (cost_.own_seconds + cost_.product_seconds) * lanes, bytes);
    }
    const Buckets bins(binned);
    team_.for_each_fit(bins.size(), [&](Index output) {
      if (bins[output].empty()) return;
      const Index f = partition_of_[bins[output][0]], span = partitions_[f].span;
      const Index first = (output - partitions_[f].first_output) * span;
      Matrix sums(layout_.size(), std::max<Index>(1, std::ssize(by_class_)));
      for (Index k = 0; k < sums.cols(); ++k)
        sums.col(k) =
            ConstVectorMap((by_class_.empty() ? *moments_ : by_class_[k])[output], sums.rows());
      halve(bins[output], *summaries_[f], first, std::min(first + span, partitions_[f].folds),
            sums);
    });
  }

 private:
  const FoldSummaries& summaries_of(Index job) const { return *summaries_[partition_of_[job]]; }

  bool is_binned(Index job) const {
    return jobs_[job].split->fold >= 0 && partitions_[partition_of_[job]].span > 1;
  }

  Matrix class_factors(Index outputs) const {
    const ClassWeights& weights = config_.class_weights;
    if (weights.empty()) return {};
    Matrix factors = Matrix::Zero(outputs, config_.source.data.classes);
    if (!weights.balanced)
      return factors.rowwise() = ConstVectorMap(weights.factors.data(), factors.cols()).transpose();
    team_.parallel_for(
        std::ssize(jobs_),
        [&](Index job) {
          if (is_binned(job)) return;
          std::ranges::copy(summaries_of(job).class_factors(jobs_[job]),
                            factors.row(output_of_[job]).begin());
        },
        2 * kRates.step * config_.source.data.rows * std::ssize(jobs_));
    return factors;
  }

  // `sums` has one column, or one for each class.
  void add_rows(Rows rows, Matrix& sums) const {
    const Draw& draw = *jobs_[0].draw;
    if (by_class_.empty()) return layout_.add(draw, rows, sums.data(), Write::add);
    std::vector<Codes> classes(sums.cols());
    for (Code row : rows)
      classes[config_.source.data.labels[draw.y_of.empty() ? row : draw.y_of[row]]].push_back(row);
    for (Index label = 0; label < sums.cols(); ++label) {
      if (!classes[label].empty()) layout_.add(draw, classes[label], &sums(0, label), Write::add);
    }
  }

  // `sums` lacks the folds first..last-1. Each half gets the other added, down to single folds.
  void halve(Rows jobs, const FoldSummaries& members, Index first, Index last, const Matrix& sums) {
    if (jobs.empty()) return;
    team_.checkpoint();
    if (last - first == 1) {
      if (by_class_.empty()) return run_block(jobs, sums.data());
      const Vector weighted = sums * members.class_factors(jobs_[jobs[0]]).matrix();
      return run_block(jobs, weighted.data());
    }
    const Index middle = (first + last) / 2;
    const Index cut =
        std::ranges::count_if(jobs, [&](Code job) { return jobs_[job].split->fold < middle; });
    Matrix more = sums;
    add_rows(members.tested(middle, last), more);
    halve(jobs.first(cut), members, first, middle, more);
    more = sums;
    add_rows(members.tested(first, middle), more);
    halve(jobs.subspan(cut), members, middle, last, more);
  }

  void run_block(Rows jobs, const double* sums) {
    // Totals are enough to score a lane, but a final model's block scores weight each row.
    const bool needs_rows = config_.scale_y || config_.for_final_model;
    Block<MomentLane> block(std::ssize(jobs), team_, cost_.own_seconds, [&](Index i) {
      const Job& job = jobs_[jobs[i]];
      return std::make_unique<MomentLane>(config_, job, summaries_of(jobs[i]).fold(job, needs_rows),
                                          layout_, sums ? sums : (*moments_)[output_of_[jobs[i]]]);
    });
    block.advance(callbacks_, [](auto) {});
    if (!config_.for_final_model) {
      std::vector<Rows> tested;
      for (Code job : jobs) tested.push_back(summaries_of(job).tested(jobs_[job]));
      score_rows(block, tested, *jobs_[0].draw, team_);
    }
    block.finish(callbacks_, [&](Index i) { return first_job_ + jobs[i]; });
  }

  const LaneConfig& config_;
  RowMoments layout_;
  std::span<const Job> jobs_;
  Index first_job_;
  const LaneCallbacks& callbacks_;
  Team& team_;
  LaneCost cost_;
  std::vector<LaneMoments::PartitionBins> partitions_;
  std::vector<std::optional<FoldSummaries>> summaries_;
  Codes partition_of_, output_of_;
  std::optional<LaneMoments> moments_;
  std::vector<LaneMoments> by_class_;
};

// A job on a table of its own training set, which has no cells to share.
void run_alone(const LaneConfig& config, std::span<const Job> jobs, Index job,
               const LaneCallbacks& callbacks, Team& team, LaneCost cost) {
  const Fold fold = config.fold(jobs[job]);
  const RowMoments layout(config);
  const Draw joined{.plan = {}, .x_of = fold.x_rows, .y_of = fold.y_rows};
  const Vector sums = layout.sum(joined, first_codes(fold.n_train));
  Block<MomentLane> block(1, team, cost.own_seconds, [&](Index) {
    return std::make_unique<MomentLane>(config, jobs[job], fold, layout, sums.data());
  });
  block.advance(callbacks, [](auto) {});
  if (!config.for_final_model) score_rows(block, {}, joined, team);
  block.finish(callbacks, [job](Index) { return job; });
}

class MomentsOperator final : public Operator {
 public:
  MomentsOperator(const LaneConfig& config, Index together, LaneCost cost)
      : config_(config), together_(together), cost_(cost) {}

  void run(std::span<const Job> jobs, const LaneCallbacks& callbacks, Team& team) override {
    // A final fit needs cells only to weight its classes, or to send them to a device.
    if (config_.source.one_set ||
        (config_.for_final_model && config_.class_weights.empty() && !config_.remote)) {
      return team.for_each_task(
          std::ssize(jobs), [&](Index i) { run_alone(config_, jobs, i, callbacks, team, cost_); },
          cost_.own_seconds + cost_.product_seconds, cost_.bytes);
    }
    std::vector<Index> starts;
    for (Index i = 0; i < std::ssize(jobs); ++i) {
      const bool joins = i > 0 && pass_of(jobs[i]) == pass_of(jobs[i - 1]);
      if (!joins) starts.push_back(i);
    }
    const Index passes = std::ssize(starts);
    starts.push_back(std::ssize(jobs));
    const double lanes = static_cast<double>(jobs.size()) / passes;
    team.for_each_task(
        passes,
        [&](Index i) {
          MomentPass(config_, jobs.subspan(starts[i], starts[i + 1] - starts[i]), starts[i],
                     callbacks, team, cost_)
              .run();
        },
        (cost_.own_seconds + cost_.product_seconds) * lanes,
        (8.0 * RowMoments(config_).size() + cost_.bytes / 8) * lanes);
  }

 private:
  std::tuple<const Draw*, Index, Index> pass_of(const Job& job) const {
    const Plan& plan = *job.draw->plan;
    if (together_ == 1 || !plan.shares_inner_labels) return {job.draw, -1, job.split->partition};
    return {job.draw, job.split->repeat,
            job.split->outer % (plan.outer_count() / plan.repeats()) / together_};
  }

  const LaneConfig& config_;
  Index together_;
  LaneCost cost_;
};

// One pass over X gathers the cells of `together` outer folds of a repeat, or with 1 of a
// partition.
Offer moments_offer(const RunSize& size, Index together) {
  const LaneConfig& config = size.config;
  const Plan& plan = size.workload.plan;
  const double p = size.p, folds = size.folds, components = size.components;
  const bool by_class = !config.class_weights.empty(), binned = folds > kMostBins;
  const double moments = (p + 1) * (p / 2 + 1 + size.width);
  const Index passes_per_draw =
      together > 1 ? plan.repeats() * ceil_div(plan.outer_count() / plan.repeats(), together)
                   : std::ssize(plan.partitions);
  const double passes = size.one_set ? size.lanes : 1.0 * size.workload.draws * passes_per_draw;
  const double cells = (std::min<double>(folds, kMostBins) + 1) * together;
  // Each halving of a bin, down to single folds, reads its rows again.
  const double rows = (together > 1 ? size.n : size.train + size.test) *
                      (1 + (binned ? std::log2(2 * folds / kMostBins) : 0));
  const double per_row =
      2.2 * kRates.flop * moments + 2 * kRates.copy * (p + size.width) + 10 * kRates.step;
  const bool cached = moments * cells < 1e6;
  const double combining = (by_class ? config.source.data.classes : 1) *
                           std::max(cells, binned ? 2 * folds : 0) * moments * (cached ? 3 : 5) *
                           kRates.copy;
  const double summing = rows * per_row + combining + 100 * kRates.call;
  // A final model finds its scores in the pass that it needs for the Q residuals anyway.
  const double scoring = config.for_final_model
                             ? size.n * p * 2 * kRates.flop * components
                             : size.test * p *
                                   (2 * kRates.flop * padded(static_cast<Index>(components)) +
                                    kRates.copy * (0.2 + 1.3 / together));
  const double products = size.forwards * p * (0.7 * kRates.stream * p + 8 * kRates.step);
  const LaneCost cost{size.model_seconds(p, 2 * p) + products + 30 * kRates.call +
                          4 * kRates.copy * size.test * components,
                      scoring + passes * summing / size.lanes,
                      8 * size.test * (components + 3) + 24 * p * (components + size.width)};
  const double copies = !by_class ? 1 : binned ? 2.0 * (config.source.data.classes + 1) : 2;
  return {OperatorKind::moments,
          size.total_seconds(cost) + (size.one_set ? retry_seconds(size) : 0),
          8 * moments * (cells * copies + 3), [&config, together, cost] {
            return std::make_unique<MomentsOperator>(config, together, cost);
          }};
}

}  // namespace

void offer_moments(const RunSize& merged, Offers& offers) {
  const LaneConfig& config = merged.config;
  // Twins stay apart, so that all the lanes that test a fold read its rows together.
  const RunSize size(config, merged.counts, merged.workload, false);
  const Plan& plan = size.workload.plan;
  if (config.has_kernel() || size.counts.needs_rows || config.source.data.weights_of) return;
  // Class weights multiply whole cells, and the table of one training set has none.
  if (!config.class_weights.empty() && size.one_set) return;
  // Fewer outer folds at a time hold fewer cells, and take more passes.
  const bool shares_cells = plan.shares_inner_labels && !size.one_set;
  for (Index together = shares_cells ? plan.outer_count() / plan.repeats() : 1; together > 1;
       together = ceil_div(together, 2))
    offers.push_back(moments_offer(size, together));
  offers.push_back(moments_offer(size, 1));
}

}  // namespace latentcv
