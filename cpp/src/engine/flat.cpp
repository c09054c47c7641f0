// Cross-validation with one loop.
#include "engine/calibration_folds.hpp"
#include "engine/fitter.hpp"
#include "engine/selection.hpp"
#include "scoring/randomization.hpp"

namespace latentcv {
namespace {

// Averages or votes each candidate's predictions over the times that a row is tested.
class Combiner {
 public:
  Combiner(const ModelSearch& search, const Plan& plan, FlatOutcome& outcome)
      : data_(search.data),
        outcome_(outcome),
        rows_(search.data.rows),
        classes_(search.data.classes),
        width_(search.scorer.responses) {
    outcome.n_tested.resize(rows_);
    for (const Codes& labels : plan.partitions) {
      for (Index row = 0; row < rows_; ++row) outcome.n_tested[row] += labels[row] >= 0;
    }
    const Index candidates = search.options.predictions ? search.candidates() : 0;
    require_memory(12.0 * candidates * rows_ * width_,
                   "The held-out predictions of every candidate",
                   "Use fewer candidates, or nested_cv.");
    outcome.values = large_array({candidates, rows_, classes_ ? 0 : width_});
    outcome.scores = large_array({candidates, rows_, classes_});
    outcome.labels = large_array<Code>({candidates, classes_ ? rows_ : 0}, -1);
    outcome.score_offsets = large_array({candidates, std::ssize(plan.splits), classes_});
    const bool retests = *std::ranges::max_element(outcome.n_tested) > 1;
    if (retests) votes_ = Array<Code>({candidates, rows_, classes_});
    keeps_errors_ =
        data_.responses > 0 && (retests || search.scales_errors() || search.calibrates());
    outcome.squared_errors = large_array({candidates, keeps_errors_ ? rows_ : 0});
  }

  RequiredOutputs required(RequiredOutputs of_metric) const {
    (classes_ ? of_metric.scores : of_metric.values) = true;
    of_metric.labels = classes_ > 0;
    of_metric.values |= keeps_errors_;
    return of_metric;
  }

  void add(Index split, Index candidate, Rows rows, const Prediction& prediction) {
    if (classes_)
      std::ranges::copy(prediction.score_offsets,
                        outcome_.score_offsets[candidate] + split * classes_);
    if (has_failed(prediction.status)) {
      for (Code row : rows) sums(candidate).row(row).setConstant(kNaN);
      return;
    }
    if (keeps_errors_)
      add_squared_errors(data_, rows, prediction, outcome_.squared_errors[candidate]);
    auto total = sums(candidate);
    const Matrix& numbers = classes_ ? prediction.scores : prediction.values;
    for (Index i = 0; i < std::ssize(rows); ++i) total.row(rows[i]) += numbers.row(i);
    if (!classes_) return;
    Code* labels = outcome_.labels[candidate];
    for (Index i = 0; i < std::ssize(rows); ++i) labels[rows[i]] = prediction.labels[i];
    if (votes_.values.empty()) return;
    for (Index i = 0; i < std::ssize(rows); ++i)
      ++votes_[candidate][rows[i] * classes_ + prediction.labels[i]];
  }

  void finish(Index candidate) {
    auto total = sums(candidate);
    for (Index row = 0; row < rows_; ++row) {
      const Code times = outcome_.n_tested[row];
      if (times == 1) continue;
      total.row(row) /= times > 0 ? times : kNaN;
      if (!classes_ || times == 0) continue;
      outcome_.labels[candidate][row] =
          most_voted(votes_[candidate] + row * classes_, &total(row, 0), classes_);
    }
  }

 private:
  Eigen::Map<RowMatrix> sums(Index candidate) {
    return {(classes_ ? outcome_.scores : outcome_.values)[candidate], rows_, width_};
  }

  const Dataset& data_;
  FlatOutcome& outcome_;
  Index rows_, classes_, width_;
  bool keeps_errors_ = false;
  Array<Code> votes_;
};

}  // namespace

FlatOutcome cross_validate(const Data& data, std::span<const Model> models,
                           const Options& options) {
  ModelSearch search(data.dataset(), models, options, true);
  const Draw draw{
      std::make_shared<Plan>(make_plan(search.data, options, Loops::flat, search.team))};
  const Plan& plan = *draw.plan;
  const Index splits = std::ssize(plan.splits), n_models = std::ssize(models);
  FlatOutcome outcome;
  FlatSelection selection(search, plan, outcome);
  const Workload workload{.plan = plan,
                          .team = search.team,
                          .required = search.scorer.required,
                          .forced_operator = options.forced_operator,
                          .scales_errors = search.scales_errors()};
  Fitter fitter(search.data, models, workload);
  Combiner combiner(search, plan, outcome);
  const RequiredOutputs required =
      options.predictions ? combiner.required(search.scorer.required) : search.scorer.required;
  const Index combined = options.predictions ? search.candidates() : 0;
  search.team.expect_work(static_cast<double>(splits * n_models));
  std::vector<std::shared_ptr<const Calibrations>> maps;
  if (search.calibrates()) maps = inner_calibrations(search, plan);

  // Where each partition's splits end. They test different rows, so they can be added at once.
  std::vector<Index> ends(plan.partitions.size());
  for (Index i = 0; i < splits; ++i) ends[plan.splits[i].partition] = i + 1;
  const auto step = static_cast<Index>(1 + kBudget / (16.0 * search.data.rows * search.columns()));
  for (Index partition = 0, first = 0; partition < std::ssize(ends); partition += step) {
    const std::span<const Index> batch =
        std::span(ends).subspan(partition, std::min(step, std::ssize(ends) - partition));
    std::vector<Job> jobs;
    jobs.reserve(batch.back() - first);
    for (Index i = first; i < batch.back(); ++i)
      jobs.push_back({&draw, &plan.splits[i], search.scores_training(), search.scales_errors()});
    const Index batch_first = first;
    const auto add_fit = [&](Index split, Index model, Rows rows, const SplitFit& fit) {
      selection.add(split, model, rows, fit, required,
                    [&](Index column, const Prediction& prediction) {
                      if (column < combined) combiner.add(split, column, rows, prediction);
                    });
    };
    // The fits of several partitions wait, so that each row's predictions are added in order.
    const bool waits = batch.size() > 1;
    std::vector<SplitFit> fits(waits * jobs.size() * n_models);
    std::vector<Codes> rows(waits * jobs.size());
    fitter.run(
        jobs,
        [&](Index job, Index model, const Fold& fold, SplitFit fit) {
          const Rows own = fit.rows(fold);
          search.team.finish_work(1);
          selection.receive(batch_first + job, model, fold, fit);
          if (models[model].is_calibrated())
            fit = calibrated(std::move(fit), maps[(batch_first + job) * n_models + model]);
          if (!waits) return add_fit(batch_first + job, model, own, fit);
          fits[job * n_models + model] = std::move(fit);
          if (model == 0) rows[job].assign(own.begin(), own.end());
        },
        search.team);

    for (Index end : batch) {
      const auto add_split = [&](Index i) {
        const Index job = first + i - batch_first;
        for (Index model = 0; model < n_models; ++model)
          add_fit(first + i, model, rows[job], fits[job * n_models + model]);
      };
      if (waits) search.team.checkpoint();
      search.team.for_each_fit(
          waits ? end - first : 0, add_split,
          5 * kRates.step * search.data.rows * search.columns() * search.scorer.responses);
      first = end;
    }
  }
  for (Index candidate = 0; candidate < combined; ++candidate) combiner.finish(candidate);
  selection.choose();
  outcome.operators = fitter.finished();
  return outcome;
}

}  // namespace latentcv
