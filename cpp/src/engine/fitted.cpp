// The public calls on a single model, which run its steps and then go to its family.
#include "data/projection.hpp"
#include "engine/calibration_folds.hpp"
#include "engine/families.hpp"
#include "latentcv/fitted_steps.hpp"
#include "model/state.hpp"

namespace latentcv {
namespace {

const BuiltInStep& built_in(const Step& step) {
  const BuiltInStep* found = std::get_if<BuiltInStep>(&step);
  require(found,
          "A fitted model can hold only built-in steps. Run any other first, and fit its output.");
  return *found;
}

// What the names of a step's arrays start with in the model's state.
std::string prefix_of(std::size_t position) { return "step" + std::to_string(position) + "."; }

// Samples that hold their values.
Samples own(Array<double> values, std::vector<double> coordinates) {
  const auto held = std::make_shared<const Array<double>>(std::move(values));
  const std::vector<Index> shape(held->shape.begin() + 1, held->shape.end());
  const Index cols = std::accumulate(shape.begin(), shape.end(), Index{1}, std::multiplies());
  return {Table::row_major(held->values.data(), held->shape[0], cols), shape,
          std::move(coordinates), held};
}

// The rows that a model's steps learn from: those with weight, as in the fold loops.
Codes rows_with_weight(const Dataset& data, const Model& model) {
  const Draw draw{std::make_shared<Plan>(whole_plan(data.rows))};
  return make_fold(data, model.class_weights, {&draw, &draw.plan->splits[0]}).x_rows;
}

State fit_with_steps(const Dataset& data, const Model& model, const ExecutionOptions& execution) {
  Samples samples{data.x, data.predictors->shape, data.coordinates};
  const Codes train = rows_with_weight(data, model);
  State state{{kSampleShape, Array<double>({std::ssize(samples.shape), 1})}};
  std::ranges::copy(samples.shape, state[kSampleShape].values.begin());
  Model last = model;
  last.steps.clear();
  for (std::size_t position = 0; position < model.steps.size(); ++position) {
    auto [fitted, output] =
        fit_and_apply_step(built_in(model.steps[position]), samples, execution, train);
    samples = own(std::move(output), std::move(fitted.coordinates));
    if (auto* method = std::get_if<MultiblockPls>(&last.method); method && !fitted.kept.empty())
      method->blocks = Predictors(samples.x, {}, {}, fitted.kept).by_column(method->blocks);
    for (auto& [name, array] : fitted.state) state[prefix_of(position) + name] = std::move(array);
  }
  Inputs inputs = data;
  inputs.x = samples.x;
  inputs.shape = samples.shape;
  inputs.coordinates = samples.coordinates;
  state.merge(fit(Data(std::move(inputs)), last, execution));
  return state;
}

State fit_masked(const Dataset& data, const Predictors& x, const Model& model, Team& team) {
  Inputs inputs = data;
  inputs.x = x.table;
  Dataset filled(std::move(inputs));
  filled.predictors->masked = x.masked;
  State state = family_of(model).fit(filled, model, team);
  state[kMasked] = Array<double>({std::ssize(x.masked), 1});
  std::ranges::copy(x.masked, state[kMasked].values.begin());
  return state;
}

// New rows as the fitted model takes them.
Samples after_steps(const Model& model, const StateView& state, const Table& x,
                    const ExecutionOptions& execution) {
  check_layout(x);
  Samples samples{x};
  require(model.steps.empty() != state.contains(kSampleShape),
          "The model must have the steps that it was fitted with.");
  if (model.steps.empty()) return samples;
  for (double extent : state_view(state, kSampleShape, -1, 1).col(0)) {
    require(extent >= 1 && extent <= x.cols, "The shape of a sample does not match X.");
    samples.shape.push_back(static_cast<Index>(extent));
  }
  for (std::size_t position = 0; position < model.steps.size(); ++position) {
    const BuiltInStep& step = built_in(model.steps[position]);
    const std::string prefix = prefix_of(position);
    State learned;
    for (const auto& [name, table] : state) {
      if (name.starts_with(prefix))
        learned[name.substr(prefix.size())] = to_array(state_view(state, name));
    }
    const FittedStep fitted = restore_step(step, std::move(learned), samples.shape);
    samples = own(apply_step(step, fitted, samples, execution), {});
  }
  return samples;
}

}  // namespace

State fit(const Data& data, const Model& model, const ExecutionOptions& execution) {
  require(data.dataset().predictors.has_value(), "fit needs X.");
  check_model(model, data.dataset().classes);
  if (model.is_calibrated()) {
    Model plain = model;
    plain.decision = Decision::argmax;
    State state = fit(data, plain, execution);
    const Array<double>& given = model.calibration;
    require(given.values.empty() ||
                (given.shape.size() == 2 && given.shape[1] == 1 + data.dataset().classes),
            "A calibration needs a slope and one intercept per class, for each count.");
    state[kCalibration] =
        given.values.empty() ? calibrate_by_folds(data.dataset(), model, execution) : given;
    return state;
  }
  if (!model.steps.empty()) return fit_with_steps(data.dataset(), model, execution);
  Team team(execution.threads, execution.poll);
  const Predictors& x = data.dataset().predictors->read_with(missing_taken(model));
  if (!x.masked.empty()) return fit_masked(data.dataset(), x, model, team);
  return family_of(model).fit(data.dataset(), model, team);
}

Array<double> transform(const Model& model, const StateView& state, const Table& x,
                        const ExecutionOptions& execution) {
  const Family& family = family_of(model);
  family.check(model, 0);
  const Samples samples = after_steps(model, state, x, execution);
  Team team(execution.threads, execution.poll);
  Buffer storage;
  return to_rows(family.transform(model, state, without_masked(state, samples.x, storage), team));
}

Predictions predict(const Model& model, const StateView& state, const Table& x,
                    std::span<const double> covariates, const ExecutionOptions& execution,
                    Outputs outputs) {
  check_counts(model);
  const Family& family = family_of(model);
  family.check(model, 0);
  const Samples samples = after_steps(model, state, x, execution);
  Team team(execution.threads, execution.poll);
  Collector out{{outputs.values, outputs.scores, outputs.labels}, std::ssize(model.counts), x.rows};
  Buffer storage;
  family.predict(model, state, without_masked(state, samples.x, storage), covariates, team, out);
  return std::move(out.all);
}

}  // namespace latentcv
