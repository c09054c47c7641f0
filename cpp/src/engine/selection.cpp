#include "engine/selection.hpp"

namespace latentcv {

FlatSelection::FlatSelection(ModelSearch& search, const Plan& plan, Outcome& outcome)
    : search_(search),
      plan_(plan),
      outcome_(outcome),
      writer_(search, plan, 1, outcome, true),
      score_table_(search.scorer, plan.outer_repeats, search.columns(),
                   std::ranges::max(outcome.n_test) == 1 && !search.scales_errors()) {
  search.check_rule(plan, outcome.n_test, false);
  if (!search.keeps_fits()) return;
  const Index folds = std::ssize(plan.splits);
  const double rows = std::reduce(outcome.n_test.begin(), outcome.n_test.end(), 0.0);
  require_memory(FoldFits::bytes(search.models, search.data, static_cast<double>(folds), rows),
                 "The held-out scores of every model", "Use fewer models or repeats.");
  fits_.emplace(search.data, search.models, folds);
}

void FlatSelection::receive(Index split, Index model, const Fold& fold, const SplitFit& fit) {
  if (model == 0) writer_.fold(split, fold);
  if (fits_) fits_->add(split, model, fold, fit);
}

void FlatSelection::add(Index split, Index model, Rows rows, const SplitFit& fit,
                        const RequiredOutputs& required, const HeldOut::Visitor& also) {
  const Truth truth = search_.scorer.truth(rows);
  search_.visit(model, fit, required, [&](Index column, const Prediction& prediction) {
    score_table_.record(split, column, truth, prediction);
    writer_.fit(split, column, prediction);
    if (also) also(column, prediction);
  });
}

void FlatSelection::choose() {
  Codes tested = first_codes(search_.data.rows);
  std::erase_if(tested, [&](Code row) {
    return std::ranges::none_of(plan_.partitions,
                                [&](const Codes& labels) { return labels[row] >= 0; });
  });
  score_table_.close();
  const Aggregate aggregate = search_.options.aggregate;
  const std::vector<double> pooled = search_.scores(score_table_, Aggregate::pooled);
  const Index chosen = search_.choose(
      score_table_,
      aggregate == Aggregate::pooled ? pooled : search_.scores(score_table_, aggregate), fits_, -1);
  writer_.curve(0, 0, score_table_, pooled, chosen, tested);
  writer_.finish_flat(plan_, std::move(score_table_));
  if (const Index model = search_.model_of[chosen]; search_.models[model].is_calibrated())
    outcome_.calibration = fits_->calibration_path(model, search_.count_of[chosen]);
}

}  // namespace latentcv
