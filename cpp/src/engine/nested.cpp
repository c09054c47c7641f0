#include "engine/nested.hpp"

#include <cmath>

namespace latentcv {
namespace {

Codes vote(const NestedOutcome& outcome, const Dataset& data) {
  const Index classes = data.classes;
  std::vector<Code> votes(data.rows * classes);
  std::vector<double> scores(data.rows * classes);
  for (Index i = 0; i < std::ssize(outcome.rows); ++i) {
    const Index start = outcome.rows[i] * classes;
    ++votes[start + outcome.labels[i]];
    for (Index g = 0; g < classes; ++g) scores[start + g] += outcome.scores.values[i * classes + g];
  }
  Codes voted(data.rows);
  for (Index row = 0; row < data.rows; ++row)
    voted[row] = most_voted(&votes[row * classes], &scores[row * classes], classes);
  return voted;
}

}  // namespace

// The outer loop of one draw. Its ledger holds the chosen candidate, then any baseline.
struct Nested::Tally {
  const Draw& draw;
  Ledger ledger;
  std::vector<std::string> errors;  // Of each outer split.
};

// One outer split of one draw. Every model is fitted on it along with the inner splits, as one
// batch costs less than waiting for the choice.
struct Nested::Selection {
  Tally& tally;
  Code outer;
  std::optional<Ledger> inner = {};
  std::vector<std::shared_ptr<const HeldOut>> fits = {};
  Codes test_rows = {};

  Index first() const { return tally.draw.plan->outer_starts[outer]; }
  Index inner_count() const { return tally.draw.plan->outer_starts[outer + 1] - first() - 1; }
};

Nested::Nested(Contest& contest, const Plan& plan, Index draws, bool folds_stay)
    : contest_(contest),
      workload_{plan,       contest.team,           draws,
                folds_stay, contest.scorer.wants,   contest.options.forced_operator,
                1,          contest.scales_errors()} {
  const auto rows = static_cast<double>(contest.data.rows),
             outer = static_cast<double>(plan.outer_count());
  const double folds = static_cast<double>(plan.splits.size()) / outer,
               test_rows = rows * plan.repeats() / outer;
  const double per_selection =
      contest.columns() * (Ledger::bytes(contest.scorer, folds, folds > 1 ? rows : 0) +
                           8 * (test_rows + contest.scorer.responses)) +
      64 * folds + 500.0 * std::ssize(contest.models);
  require_memory(per_selection, "The scores of one outer fold",
                 "Use fewer candidates or inner folds.");
  const double per_draw = outer * per_selection +
                          Ledger::bytes(contest.scorer, outer, rows * plan.repeats()) +
                          4 * rows * (folds_stay ? 1 : 1 + std::ssize(plan.partitions));
  batch_ = std::clamp<Index>(static_cast<Index>(kBudget / per_draw), 1, draws);
  selections_at_once_ = batch_ > 1
                            ? std::numeric_limits<Index>::max()
                            : std::max<Index>(1, static_cast<Index>(1.5 * kBudget / per_selection));
  workload_.draws_per_batch = batch_;
  fitter_.emplace(contest.data, contest.models, workload_);
}

void Nested::observe(NestedOutcome& outcome) {
  const Plan& plan = workload_.plan;
  const Index outer = plan.outer_count(), width = contest_.scorer.responses,
              classes = contest_.data.classes;
  outcome_ = &outcome;
  record_.emplace(contest_, plan, contest_.candidates() > 1 ? outer : 0, outcome);
  contest_.check_rule(plan, outcome.n_test, true);
  prediction_starts_.assign(1, 0);
  for (Index i = 0; i < outer; ++i) {
    prediction_starts_.push_back(prediction_starts_.back() + outcome.n_test[plan.outer_starts[i]]);
  }
  const Index total = prediction_starts_.back();
  require_memory(8.0 * total * (2 + width + classes), "The held-out predictions",
                 "Use fewer repeats.");
  outcome.rows.resize(total);
  outcome.values = large_array({total, width});
  outcome.scores = large_array({total, classes});
  outcome.labels.resize(classes ? total : 0);
  outcome.training_means = Array<double>({outer, width}, kNaN);
  outcome.score_offsets = Array<double>({outer, classes});
  outcome.error_factors = Array<double>({outer, contest_.scales_errors() ? width : 0});
  outcome.r2y.resize(outer);
}

std::vector<Nested::Result> Nested::run(std::span<const Draw> draws) {
  std::vector<Tally> tallies;
  tallies.reserve(draws.size());
  std::vector<Selection> selections;
  for (const Draw& draw : draws) {
    const Index outer = draw.plan->outer_count();
    tallies.push_back({draw, Ledger(contest_.scorer, draw.plan->outer_repeats, outcome_ ? 2 : 1),
                       std::vector<std::string>(outer)});
    for (Code i = 0; i < outer; ++i) {
      selections.push_back({tallies.back(), i});
      if (std::ssize(selections) == selections_at_once_) run_selections(selections);
    }
  }
  if (!selections.empty()) run_selections(selections);

  std::vector<Result> results(draws.size());
  contest_.team.for_each_fit(
      std::ssize(draws),
      [&](Index i) {
        const auto& errors = tallies[i].errors;
        const auto error = std::ranges::find_if_not(errors, &std::string::empty);
        if (error != errors.end()) {
          results[i].error = *error;
        } else if (!std::isfinite(results[i].score = finish(tallies[i]))) {
          results[i].error = "The score is not finite.";
        }
      },
      1e-8 * contest_.data.rows * std::ssize(draws));
  if (outcome_) outcome_->operators = fitter_->operators();
  return results;
}

void Nested::run_selections(std::vector<Selection>& selections) {
  const double seconds = 2e-7 * contest_.columns() * std::ssize(selections);
  std::vector<Job> jobs;
  std::vector<Selection*> owners;
  for (Selection& selection : selections) {
    const Draw& draw = selection.tally.draw;
    for (Index i = 0; i <= selection.inner_count(); ++i) {
      jobs.push_back({&draw, &draw.plan->splits[selection.first() + i],
                      contest_.scores_training() || (outcome_ && i == 0),
                      contest_.scales_errors()});
      owners.push_back(&selection);
    }
  }
  contest_.team.parallel_for(
      std::ssize(selections),
      [&](Index i) {
        Selection& selection = selections[i];
        selection.fits.resize(contest_.models.size());
        if (selection.inner_count() == 0) return;
        selection.inner.emplace(contest_.scorer,
                                selection.tally.draw.plan->inner_repeats[selection.outer],
                                contest_.columns());
      },
      seconds / 10);

  const auto receive = [&](Index job, Index model, const Fold& fold,
                           std::shared_ptr<const HeldOut> fit) {
    Selection& selection = *owners[job];
    const Index inner = jobs[job].split->inner, split = selection.first() + 1 + inner;
    const Rows rows = fold.y_scored().first(fold.n_test);
    contest_.team.finish_work(1);
    if (record_ && model == 0) record_->fold(split, fold);
    if (inner < 0) {
      selection.fits[model] = std::move(fit);
      selection.test_rows.assign(rows.begin(), rows.end());
      return;
    }
    const Truth truth = contest_.scorer.truth(rows);
    const auto enter = [&](Index column, const Prediction& said) {
      selection.inner->record(inner, column, truth, said);
      if (record_) record_->fit(split, column, said);
    };
    contest_.visit(model, *fit, contest_.scorer.wants, std::cref(enter));
  };
  fitter_->run(jobs, receive, contest_.team);
  contest_.team.for_each_fit(
      std::ssize(selections), [&](Index i) { conclude(selections[i]); },
      seconds + 1e-8 * contest_.data.rows * contest_.scorer.responses);
  selections.clear();
}

void Nested::conclude(Selection& selection) {
  try {
    Index chosen = 0;
    if (selection.inner) {
      Ledger& ledger = *selection.inner;
      ledger.close();
      const Aggregate aggregate = contest_.options.aggregate;
      const std::vector<double> scores = contest_.scores(ledger, aggregate);
      chosen = contest_.choose(ledger, scores, selection.outer);
      if (record_) {
        const Plan& plan = *selection.tally.draw.plan;
        const Split& split = plan.splits[selection.first()];
        Codes rows;
        for (Code row = 0; contest_.data.has_classes() && row < contest_.data.rows; ++row) {
          if (trains(plan.partitions[split.partition][row], split.fold)) rows.push_back(row);
        }
        record_->curve(
            selection.outer, selection.first() + 1, ledger,
            aggregate == Aggregate::pooled ? scores : contest_.scores(ledger, Aggregate::pooled),
            chosen, rows);
      }
    }
    test(selection, chosen);
  } catch (const FitError& error) {
    if (outcome_) throw;
    selection.tally.errors[selection.outer] = error.what();
  }
  selection.inner.reset();
  selection.fits.clear();
}

void Nested::test(Selection& selection, Index chosen) {
  Ledger& ledger = selection.tally.ledger;
  const Truth truth = contest_.scorer.truth(selection.test_rows);
  const Index count = contest_.count_of[chosen], none = 0;
  Wants wants = contest_.scorer.wants;
  if (outcome_) {
    selection.fits[0]->visit({&none, 1}, wants, [&](Index, const Prediction& said) {
      ledger.record(selection.outer, 1, truth, said);
    });
    wants.values = wants.training = true;
    wants.scores = wants.labels = contest_.data.has_classes();
  }
  selection.fits[contest_.model_of[chosen]]->visit(
      {&count, 1}, wants, [&](Index, const Prediction& said) {
        if (has_failed(said.status)) {
          throw fit_error("In outer fold " + std::to_string(selection.outer) + ", the fit with " +
                              std::to_string(count) + " component(s)",
                          said.status);
        }
        ledger.record(selection.outer, 0, truth, said);
        if (outcome_) keep(selection, chosen, said);
      });
}

void Nested::keep(const Selection& selection, Index chosen, const Prediction& said) {
  NestedOutcome& outcome = *outcome_;
  const Index start = prediction_starts_[selection.outer], size = std::ssize(selection.test_rows);
  record_->fit(selection.first(), chosen, said);
  outcome.fold_scores[selection.first()][chosen] =
      selection.tally.ledger.fold_score(selection.outer, 0);
  std::ranges::copy(selection.test_rows, outcome.rows.begin() + start);
  Eigen::Map<RowMatrix>(outcome.values[start], size, said.values.cols()) = said.values;
  if (contest_.data.has_classes()) {
    Eigen::Map<RowMatrix>(outcome.scores[start], size, said.scores.cols()) = said.scores;
    std::ranges::copy(said.labels, outcome.labels.begin() + start);
    std::ranges::copy(said.score_offsets, outcome.score_offsets[selection.outer]);
  }
  std::ranges::copy(said.error_factors, outcome.error_factors[selection.outer]);
  if (contest_.data.responses > 0) {
    std::ranges::copy(selection.fits[contest_.model_of[chosen]]->training_mean(),
                      outcome.training_means[selection.outer]);
  }
  outcome.r2y[selection.outer] = said.r2y;
}

double Nested::finish(Tally& tally) {
  Ledger& ledger = tally.ledger;
  ledger.close();
  const auto by_repeat = [&](Index column) {
    std::vector<double> scores;
    for (Index repeat = 0; repeat < ledger.repeats(); ++repeat) {
      scores.push_back(ledger.repeat_score(repeat, column, contest_.options.aggregate));
    }
    return scores;
  };
  if (!outcome_) return median_of(by_repeat(0));
  outcome_->repeat_scores = by_repeat(0);
  const auto chance = contest_.scorer.chance(Codes(outcome_->rows.begin(), outcome_->rows.end()));
  outcome_->baseline = chance                      ? *chance
                       : ledger.failed_fold(1) < 0 ? median_of(by_repeat(1))
                                                   : kNaN;
  return outcome_->score = median_of(outcome_->repeat_scores);
}

NestedOutcome nested_cv(const Data& data, std::span<const Model> models, const Options& options) {
  Contest contest(data.dataset(), models, options, true);
  const Draw draw{std::make_shared<Plan>(
      make_plan(contest.data, options, contest.candidates() > 1, contest.team))};
  contest.team.expect_work(static_cast<double>(draw.plan->splits.size() * models.size()));
  Nested nested(contest, *draw.plan, 1, true);
  NestedOutcome outcome;
  nested.observe(outcome);
  nested.run({&draw, 1});
  if (contest.data.has_classes()) outcome.voted = vote(outcome, contest.data);
  return outcome;
}

}  // namespace latentcv
