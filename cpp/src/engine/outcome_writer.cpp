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
  team.parallel_for(std::ssize(by_label), count, kRates.step * rows * std::ssize(by_label));
  outcome.n_test.reserve(plan.splits.size());
  outcome.n_train.reserve(plan.splits.size());
  for (const Split& split : plan.splits) {
    const Codes& sizes = by_label[split.partition];
    const Index trainable = rows - sizes[0] - sizes[kOuterTest - kUnused];
    outcome.n_test.push_back(sizes[split.fold - kUnused]);
    outcome.n_train.push_back(trainable - (split.fold >= 0 ? outcome.n_test.back() : 0));
  }
}

// With millions of splits, filling a table at once would hold up a cancellation.
template <class T>
Array<T> filled_table(Index rows, Index cols, T fill, Team& team) {
  constexpr Index kValuesAtOnce = 1 << 20;
  Array<T> table;
  table.shape = {rows, cols};
  table.values.reserve(rows * cols);
  prefer_huge_pages(table.values.data(), sizeof(T) * rows * cols);
  for (Index done = 0; done < rows * cols; done += kValuesAtOnce) {
    team.checkpoint();
    table.values.resize(std::min(done + kValuesAtOnce, rows * cols), fill);
  }
  return table;
}

}  // namespace

OutcomeWriter::OutcomeWriter(ModelSearch& search, const Plan& plan, Index selections,
                             Outcome& outcome, bool is_flat)
    : search_(search), outcome_(outcome), is_flat_(is_flat) {
  const Index splits = std::ssize(plan.splits), candidates = search.candidates();
  require_memory(splits * (16.0 * candidates + 8.0 * search.data.classes), "The scores of this run",
                 "Use fewer folds, repeats or candidates.");
  outcome.partitions.shape = {std::ssize(plan.partitions), search.data.rows};
  outcome.partitions.values.reserve(plan.partitions.size() * search.data.rows);
  prefer_huge_pages(outcome.partitions.values.data(),
                    sizeof(Code) * outcome.partitions.values.capacity());
  for (const Codes& labels : plan.partitions) {
    outcome.partitions.values.insert(outcome.partitions.values.end(), labels.begin(), labels.end());
    search.team.checkpoint();
  }
  outcome.paths = search.path_of;
  outcome.sizes = search.size_of;
  count_rows(plan, outcome, search.team);
  outcome.class_counts = Array<Index>({splits, search.data.classes});
  outcome.effective = filled_table(splits, candidates, Code{0}, search.team);
  if (!is_flat) {
    outcome.splits = plan.splits;
    outcome.fold_scores = filled_table(splits, candidates, kNaN, search.team);
    outcome.status = filled_table(splits, candidates, Code{0}, search.team);
  }
  ValidationCurves& curves = outcome.curves;
  for (Array<double>* table : {&curves.pooled, &curves.mean, &curves.sd, &curves.se})
    *table = filled_table(selections, candidates, kNaN, search.team);
  curves.n_folds = Array<Code>({selections, candidates});
  curves.baseline.resize(selections);
  curves.chosen.resize(selections);
}

void OutcomeWriter::fold(Index split, const Fold& fold) {
  std::ranges::copy(fold.class_counts, outcome_.class_counts[split]);
}

void OutcomeWriter::fit(Index split, Index candidate, const Prediction& prediction) {
  if (candidate == search_.candidates()) return;
  outcome_.effective[split][candidate] = static_cast<Code>(prediction.components);
  if (!is_flat_) outcome_.status[split][candidate] = static_cast<Code>(prediction.status);
}

void OutcomeWriter::curve(Index selection, Index first, const ScoreTable& score_table,
                          std::span<const double> pooled, Index chosen, Rows rows) {
  ValidationCurves& curves = outcome_.curves;
  const Aggregate aggregate = search_.options.aggregate;
  const Index candidates = search_.candidates();
  const double rows_ranked = search_.scorer.sums() > 0 ? 0 : static_cast<double>(rows.size());
  search_.team.for_each_fit(
      candidates,
      [&](Index candidate) {
        for (Index fold = 0; !is_flat_ && fold < score_table.folds(); ++fold) {
          outcome_.fold_scores[first + fold][candidate] = score_table.fold_score(fold, candidate);
        }
        if (score_table.failed_fold(candidate) >= 0) return;
        const ScoreTable::Spread spread = score_table.spread(candidate, 0, score_table.folds());
        curves.pooled[selection][candidate] = pooled[candidate];
        curves.mean[selection][candidate] = spread.mean;
        curves.sd[selection][candidate] = spread.sd;
        curves.n_folds[selection][candidate] = static_cast<Code>(spread.count);
        curves.se[selection][candidate] =
            score_table.standard_error(candidate, aggregate, search_.team);
      },
      (kRates.call + 5 * kRates.step * rows_ranked) * score_table.folds() * candidates);
  curves.chosen[selection] = static_cast<Code>(chosen);
  const auto chance = search_.scorer.chance(rows);
  curves.baseline[selection] = chance ? *chance : score_table.score(candidates, aggregate);
}

void OutcomeWriter::finish_flat(const Plan& plan, ScoreTable score_table) {
  const Index candidates = search_.candidates();
  outcome_.splits = plan.splits;
  outcome_.status = filled_table(score_table.folds(), candidates, Code{0}, search_.team);
  for (Index fold = 0; fold < score_table.folds(); ++fold) {
    Code* const statuses = outcome_.status[fold];
    for (Index candidate = 0; candidate < candidates; ++candidate)
      statuses[candidate] = static_cast<Code>(score_table.status(fold, candidate));
  }
  outcome_.fold_scores = std::move(score_table).into_fold_scores(candidates, search_.team);
}

}  // namespace latentcv
