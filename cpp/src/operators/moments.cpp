#include <map>

#include "operators/moment_lane.hpp"
#include "plan/fold_summaries.hpp"

namespace latentcv {
namespace {

// The jobs of one draw that share their cells.
class Round {
 public:
  Round(const View& view, std::span<const Job> jobs, Index first_job, const Work& work, Team& team,
        LaneCost cost)
      : view_(view),
        layout_(view),
        jobs_(jobs),
        first_job_(first_job),
        work_(work),
        team_(team),
        cost_(cost) {
    Index outputs = 0;
    std::vector<Index> firsts;
    for (Index job = 0; job < std::ssize(jobs); ++job) {
      if (job == 0 || jobs[job].split->partition != jobs[job - 1].split->partition) {
        const Index folds = count_codes(jobs[job].labels());
        families_.push_back(
            {jobs[job].labels(), folds, std::max<Index>(1, ceil_div(folds, kMostBins)), outputs});
        outputs = families_.back().output(kOuterTest) + 1;
        firsts.push_back(job);
      }
      family_of_.push_back(static_cast<Code>(families_.size() - 1));
      output_of_.push_back(static_cast<Code>(families_.back().output(jobs[job].split->fold)));
    }
    outlines_.resize(firsts.size());
    team.parallel_for(
        std::ssize(firsts),
        [&](Index f) { outlines_[f].emplace(view.source.data, view.model, jobs[firsts[f]]); },
        3e-9 * view.source.data.rows * std::ssize(firsts));
    moments_.emplace(view, layout_, *jobs[0].draw, families_, class_factors(outputs), team);
  }

  void run() {
    // Lanes that test the same inner fold share nearly all their test rows, and score them
    // together.
    std::map<std::pair<Code, Code>, Codes> together;
    Codes binned(jobs_.size(), -1);
    for (Code job = 0; job < std::ssize(jobs_); ++job) {
      const Code fold = jobs_[job].split->fold;
      if (fold >= 0 && families_[family_of_[job]].span > 1) {
        binned[job] = output_of_[job];
      } else {
        together[{fold, fold < 0 || jobs_[job].scores_training ? job : -1}].push_back(job);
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
          !part.empty() && rescores_training(view_.source.data, view_.model, jobs_[part[0][0]]);
      const double bytes =
          rescores ? 8.0 * view_.source.data.rows * (view_.components + 4) : cost_.bytes * lanes;
      team_.for_each_task(
          std::ssize(part), [&](Index i) { run_block(part[i], nullptr); },
          (cost_.own_seconds + cost_.product_seconds) * lanes, bytes);
    }
    const Buckets bins(binned);
    team_.for_each_fit(bins.size(), [&](Index output) {
      if (bins[output].empty()) return;
      const Index f = family_of_[bins[output][0]], span = families_[f].span;
      const Index first = (output - families_[f].first_output) * span;
      halve(bins[output], *outlines_[f], first, std::min(first + span, families_[f].folds),
            ConstVectorMap((*moments_)[output], layout_.size()));
    });
  }

 private:
  const Outlines& outlines_of(Index job) const { return *outlines_[family_of_[job]]; }

  Matrix class_factors(Index outputs) const {
    const Model& model = view_.model;
    if (!model.balance_classes && model.class_weights.empty()) return {};
    Matrix factors = Matrix::Zero(outputs, view_.source.data.classes);
    if (!model.balance_classes)
      return factors.rowwise() =
                 ConstVectorMap(model.class_weights.data(), factors.cols()).transpose();

    team_.parallel_for(
        std::ssize(jobs_),
        [&](Index job) {
          std::ranges::copy(outlines_of(job).class_factors(jobs_[job]),
                            factors.row(output_of_[job]).begin());
        },
        2e-9 * view_.source.data.rows * std::ssize(jobs_));
    return factors;
  }

  // `sums` lacks the folds first..last-1. Each half gets the other added, down to single folds.
  void halve(Rows jobs, const Outlines& members, Index first, Index last, const Vector& sums) {
    if (jobs.empty()) return;
    team_.checkpoint();
    if (last - first == 1) return run_block(jobs, sums.data());
    const Index middle = (first + last) / 2;
    const Index cut =
        std::ranges::count_if(jobs, [&](Code job) { return jobs_[job].split->fold < middle; });
    Vector more = sums;
    layout_.add_rows(*jobs_[0].draw, members.tested(middle, last), more.data(), Write::add);
    halve(jobs.first(cut), members, first, middle, more);
    more = sums;
    layout_.add_rows(*jobs_[0].draw, members.tested(first, middle), more.data(), Write::add);
    halve(jobs.subspan(cut), members, middle, last, more);
  }

  void run_block(Rows jobs, const double* sums) {
    Block<MomentLane> block(std::ssize(jobs), team_, cost_.own_seconds, [&](Index i) {
      const Job& job = jobs_[jobs[i]];
      return std::make_unique<MomentLane>(view_, job, outlines_of(jobs[i]).fold(job), layout_,
                                          sums ? sums : (*moments_)[output_of_[jobs[i]]]);
    });
    block.advance(work_, [](auto) {});
    if (!view_.keeps) {
      std::vector<Rows> tested;
      for (Code job : jobs) tested.push_back(outlines_of(job).tested(jobs_[job]));
      score_rows(block, tested, *jobs_[0].draw, team_);
    }
    block.finish(work_, [&](Index i) { return first_job_ + jobs[i]; });
  }

  const View& view_;
  MomentLayout layout_;
  std::span<const Job> jobs_;
  Index first_job_;
  const Work& work_;
  Team& team_;
  LaneCost cost_;
  std::vector<LaneMoments::Family> families_;
  std::vector<std::optional<Outlines>> outlines_;
  Codes family_of_, output_of_;
  std::optional<LaneMoments> moments_;
};

// One preprocessed training set, which has no cells to share.
void run_only_fold(const View& view, const Job& job, const Work& work, Team& team, LaneCost cost) {
  const Fold& fold = *view.source.only_fold;
  const MomentLayout layout(view);
  const Draw joined{.plan = {}, .y_of = fold.y_rows};
  const Index step = std::max<Index>(2048, ceil_div(fold.n_train, 128));
  Matrix sums(layout.size(), 1);
  team.parallel_sum(
      ceil_div(fold.n_train, step), sums,
      [&](Index i, Matrix& part) {
        layout.add_rows(joined,
                        fold.x_train().subspan(i * step, std::min(step, fold.n_train - i * step)),
                        part.data(), Write::add);
      },
      cost.product_seconds);
  Block<MomentLane> block(1, team, cost.own_seconds, [&](Index) {
    return std::make_unique<MomentLane>(view, job, fold, layout, sums.data());
  });
  block.advance(work, [](auto) {});
  score_rows(block, {}, joined, team);
  block.finish(work, [](Index) { return 0; });
}

class MomentsOperator final : public Operator {
 public:
  MomentsOperator(const View& view, Index together, LaneCost cost)
      : view_(view), together_(together), cost_(cost) {}

  void run(std::span<const Job> jobs, const Work& work, Team& team) override {
    if (view_.source.only_fold) return run_only_fold(view_, jobs[0], work, team, cost_);
    std::vector<Index> starts;
    for (Index i = 0; i < std::ssize(jobs); ++i) {
      const bool joins = i > 0 && round_of(jobs[i]) == round_of(jobs[i - 1]);
      if (!joins) starts.push_back(i);
    }
    const Index rounds = std::ssize(starts);
    starts.push_back(std::ssize(jobs));
    const double lanes = static_cast<double>(jobs.size()) / rounds;
    team.for_each_task(
        rounds,
        [&](Index i) {
          Round(view_, jobs.subspan(starts[i], starts[i + 1] - starts[i]), starts[i], work, team,
                cost_)
              .run();
        },
        (cost_.own_seconds + cost_.product_seconds) * lanes,
        (8.0 * MomentLayout(view_).size() + cost_.bytes / 8) * lanes);
  }

 private:
  std::tuple<const Draw*, Index, Index> round_of(const Job& job) const {
    const Plan& plan = *job.draw->plan;
    if (together_ == 1 || !plan.crossed) return {job.draw, -1, job.split->partition};
    return {job.draw, job.split->repeat,
            job.split->outer % (plan.outer_count() / plan.repeats()) / together_};
  }

  const View& view_;
  Index together_;
  LaneCost cost_;
};

}  // namespace

std::unique_ptr<Operator> moments_operator(const View& view, Index together, LaneCost cost) {
  return std::make_unique<MomentsOperator>(view, together, cost);
}

}  // namespace latentcv
