#include <cmath>

#include "device/device.hpp"
#include "fpca/family.hpp"
#include "model/learner.hpp"
#include "pls/family.hpp"

namespace latentcv {

const Family& family_of(const Model& model) {
  if (model.device) device::check_support(model);
  return model.method == Method::fpca ? fpca_family() : pls_family();
}

void check_model(const Model& model, Code classes) {
  require(!model.counts.empty() && model.counts.front() >= 1 &&
              model.counts.back() <= std::numeric_limits<Code>::max() &&
              std::ranges::adjacent_find(model.counts, std::greater_equal()) == model.counts.end(),
          "Component counts must ascend from at least 1.");
  require(model.n_orthogonal >= 0 && model.n_orthogonal <= std::numeric_limits<Code>::max(),
          "n_orthogonal must be at least 0.");
  require(model.max_iter >= 1 && model.tol >= 0,
          "max_iter must be at least 1, and tol at least 0.");
  require(model.gamma >= 0 && std::isfinite(model.gamma + model.coef0) && model.degree >= 1,
          "gamma must be positive, coef0 finite and degree at least 1.");
  require(model.kernel == Kernel::linear || model.method == Method::simpls ||
              model.method == Method::nipals,
          "Only SIMPLS and NIPALS take a kernel.");
  require(!model.scale_y || (classes == 0 && model.method != Method::fpca),
          "scale_y is for PLS regression.");
  require(classes > 0 || !model.balance_classes, "Class weights need labels.");
  require(
      model.class_weights.empty() ||
          (std::ssize(model.class_weights) == classes &&
           std::ranges::all_of(model.class_weights, [](double w) { return w >= 0 && w <= 1e50; })),
      "class_weight needs one finite weight, at least 0, per class.");
}

ConstRowMap state_view(const StateView& state, const std::string& name, Index rows, Index cols) {
  const auto is_dense = [](const Table& table) {
    return !table.single_precision &&
           (table.rows * table.cols == 0 ||
            (table.col_stride == 1 && (table.row_stride == table.cols || table.rows == 1)));
  };
  const auto found = state.find(name);
  if (found == state.end() || !is_dense(found->second) ||
      (rows >= 0 && found->second.rows != rows) || (cols >= 0 && found->second.cols != cols)) {
    throw std::invalid_argument("The fitted model's '" + name +
                                "' is missing or has the wrong shape.");
  }
  return {static_cast<const double*>(found->second.data), found->second.rows, found->second.cols};
}

Matrix state_matrix(const StateView& state, const std::string& name, Index rows, Index cols) {
  return state_view(state, name, rows, cols);
}

Array<double> Collector::room(Index cols) const {
  require_memory(8.0 * counts * rows * cols, "These predictions", "Predict fewer rows at a time.");
  return large_array({counts, rows, cols});
}

void Collector::add(Index position, const Prediction& prediction) {
  const auto keep = [&](Array<double>& kept, const Matrix& numbers) {
    if (position == 0) kept = room(numbers.cols());
    Eigen::Map<RowMatrix>(kept[position], numbers.rows(), numbers.cols()) = numbers;
  };
  if (required.values) keep(all.values, prediction.values);
  if (required.scores) keep(all.scores, prediction.scores);
  if (!required.labels) return;
  if (position == 0) all.labels = large_array<Code>({counts, std::ssize(prediction.labels)});
  std::ranges::copy(prediction.labels, all.labels[position]);
}

StateView view(const State& state) {
  StateView tables;
  for (const auto& [name, array] : state) {
    tables[name] = Table::row_major(array.values.data(), array.shape.at(0), array.shape.at(1));
  }
  return tables;
}

State fit(const Data& data, const Model& model, const ExecutionOptions& execution) {
  require(data.dataset().predictors && !model.preprocess,
          "fit needs X itself, after any preprocessing.");
  check_model(model, data.dataset().classes);
  Team team(execution.threads, execution.poll);
  return family_of(model).fit(data.dataset(), model, team);
}

Array<double> transform(const Model& model, const StateView& state, const Table& x,
                        const ExecutionOptions& execution) {
  check_layout(x);
  Team team(execution.threads, execution.poll);
  return to_array(family_of(model).transform(model, state, x, team));
}

Predictions predict(const Model& model, const StateView& state, const Table& x,
                    std::span<const double> covariates, const ExecutionOptions& execution,
                    Outputs outputs) {
  check_layout(x);
  check_model(model, model.balance_classes ? 1 : static_cast<Code>(model.class_weights.size()));
  Team team(execution.threads, execution.poll);
  Collector out{{outputs.values, outputs.scores, outputs.labels}, std::ssize(model.counts), x.rows};
  family_of(model).predict(model, state, x, covariates, team, out);
  return std::move(out.all);
}

}  // namespace latentcv
