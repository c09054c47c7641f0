#include "engine/outcome_writer.hpp"

#include "support/buckets.hpp"

namespace latentcv {
namespace {

void count_rows(const Plan& plan, Outcome& outcome, Team& team) {
  std::vector<Codes> by_label(plan.partitions.size());  // From kUnused.
  const Index rows = std::ssize(plan.partitions[0]);
  const auto count = [&](Index partition) {
    const Codes& labels = plan.partitions[partition];
    Codes& sizes = by_label[partition] = Codes(count_codes(labels) - kUnused);
    for (Code label : labels) ++sizes[label - kUnused];
  };
  team.parallel_for(std::ssize(by_label), count, 1e-9 * rows * std::ssize(by_label));
  for (const Split& split : plan.splits) {
    const Codes& sizes = by_label[split.partition];
    const Index trainable = rows - sizes[0] - sizes[kOuterTest - kUnused];
    outcome.n_test.push_back(sizes[split.fold - kUnused]);
    outcome.n_train.push_back(trainable - (split.fold >= 0 ? outcome.n_test.back() : 0));
  }
}

}  // namespace

Record::Record(Contest& contest, const Plan& plan, Index selections, Outcome& outcome)
    : contest_(contest), outcome_(outcome) {
  const Index splits = std::ssize(plan.splits), candidates = contest.candidates();
  require_memory(splits * (16.0 * candidates + 8.0 * contest.data.classes),
                 "The scores of this run", "Use fewer folds, repeats or candidates.");
  outcome.partitions.shape = {std::ssize(plan.partitions), contest.data.rows};
  outcome.partitions.values.reserve(plan.partitions.size() * contest.data.rows);
  prefer_huge_pages(outcome.partitions.values.data(),
                    sizeof(Code) * outcome.partitions.values.capacity());
  for (const Codes& labels : plan.partitions) {
    outcome.partitions.values.insert(outcome.partitions.values.end(), labels.begin(), labels.end());
  }
  outcome.splits = plan.splits;
  count_rows(plan, outcome, contest.team);
  outcome.class_counts = Array<Index>({splits, contest.data.classes});
  outcome.fold_scores = Array<double>({splits, candidates}, kNaN);
  outcome.effective = outcome.status = Array<Code>({splits, candidates});
  Curves& curves = outcome.curves;
  curves.pooled = curves.mean = curves.sd = curves.se =
      Array<double>({selections, candidates}, kNaN);
  curves.n_folds = Array<Code>({selections, candidates});
  curves.baseline.resize(selections);
  curves.chosen.resize(selections);
}

void Record::fold(Index split, const Fold& fold) {
  std::ranges::copy(fold.class_counts, outcome_.class_counts[split]);
}

void Record::fit(Index split, Index candidate, const Prediction& prediction) {
  if (candidate == contest_.candidates()) return;
  outcome_.effective[split][candidate] = static_cast<Code>(prediction.components);
  outcome_.status[split][candidate] = static_cast<Code>(prediction.status);
}

void Record::curve(Index selection, Index first, const Ledger& ledger,
                   std::span<const double> pooled, Index chosen, Rows rows) {
  Curves& curves = outcome_.curves;
  const Aggregate aggregate = contest_.options.aggregate;
  const Index candidates = contest_.candidates();
  const double rows_ranked = contest_.scorer.sums() > 0 ? 0 : static_cast<double>(rows.size());
  contest_.team.for_each_fit(
      candidates,
      [&](Index candidate) {
        for (Index fold = 0; fold < ledger.folds(); ++fold) {
          outcome_.fold_scores[first + fold][candidate] = ledger.fold_score(fold, candidate);
        }
        if (ledger.failed_fold(candidate) >= 0) return;
        const Ledger::Spread spread = ledger.spread(candidate, 0, ledger.folds());
        curves.pooled[selection][candidate] = pooled[candidate];
        curves.mean[selection][candidate] = spread.mean;
        curves.sd[selection][candidate] = spread.sd;
        curves.n_folds[selection][candidate] = static_cast<Code>(spread.count);
        curves.se[selection][candidate] =
            ledger.standard_error(candidate, aggregate, contest_.team);
      },
      (1e-7 + 5e-9 * rows_ranked) * ledger.folds() * candidates);
  curves.chosen[selection] = static_cast<Code>(chosen);
  const auto chance = contest_.scorer.chance(rows);
  curves.baseline[selection] = chance ? *chance : ledger.score(candidates, aggregate);
}

}  // namespace latentcv
