#include "plan/fold.hpp"

namespace latentcv {
namespace {

// Lists the training rows and then the test rows, without branches, as the labels are shuffled.
void list_rows(Rows labels, Code tested, Fold& fold) {
  const Index size = std::ssize(labels);
  const auto scratch = std::make_unique_for_overwrite<Code[]>(2 * size + 2);
  Code *const train = scratch.get(), *const test = train + size + 1;
  Index n_train = 0, n_test = 0;
  for (Code row = 0; row < size; ++row) {
    const Code label = labels[row];
    train[n_train] = test[n_test] = row;
    n_train += ((label >= 0) & (label != tested)) | (label == kTrainOnly);
    n_test += label == tested;
  }
  fold.x_rows.reserve(n_train + n_test);
  fold.x_rows.assign(train, train + n_train);
  fold.x_rows.insert(fold.x_rows.end(), test, test + n_test);
  fold.n_train = n_train;
  fold.n_test = n_test;
}

void total_classes(const Dataset& data, Fold& fold) {
  fold.total = fold.weights.size() ? fold.weights.sum() : static_cast<double>(fold.n_train);
  if (!data.has_classes()) return;
  fold.class_totals.setZero(data.classes);
  fold.class_counts.assign(data.classes, 0);
  if (data.classes == 2) {
    Index second = 0;
    for (Code row : fold.y_train()) second += data.labels[row];
    fold.class_counts = {fold.n_train - second, second};
  } else {
    for (Code row : fold.y_train()) ++fold.class_counts[data.labels[row]];
  }
  if (fold.weights.size() == 0) std::ranges::copy(fold.class_counts, fold.class_totals.begin());
  for (Index i = 0; i < fold.weights.size(); ++i) {
    fold.class_totals[data.labels[fold.y_rows[i]]] += fold.weights[i];
  }
}

void set_user_weights(const Dataset& data, Fold& fold) {
  fold.weights.setOnes(fold.n_train);
  if (data.weights_of) {
    const std::vector<double> given = data.weights_of(fold.y_train());
    require(
        std::ssize(given) == fold.n_train &&
            std::ranges::all_of(given, [](double weight) { return weight >= 0 && weight <= 1e50; }),
        "The sample_weight function must return one finite weight, at least 0, per training row.");
    fold.weights = ConstVectorMap(given.data(), fold.n_train);
  } else if (!data.weights.empty()) {
    for (Index i = 0; i < fold.n_train; ++i) fold.weights[i] = data.weights[fold.y_rows[i]];
  }
}

void apply_class_weights(const Dataset& data, const Model& model, Fold& fold) {
  std::vector<double> factors = model.class_weights;
  if (model.balance_classes) {
    total_classes(data, fold);
    factors = balancing_factors(fold);
  }
  if (factors.empty()) return;
  for (Index i = 0; i < fold.n_train; ++i) fold.weights[i] *= factors[data.labels[fold.y_rows[i]]];
}

void drop_weightless(Fold& fold) {
  Index kept = 0;
  for (Index i = 0; i < fold.n_train; ++i) {
    fold.x_rows[kept] = fold.x_rows[i];
    fold.y_rows[kept] = fold.y_rows[i];
    fold.weights[kept] = fold.weights[i];
    kept += fold.weights[i] > 0;
  }
  require(
      kept > 0,
      "Every row of a training set has weight zero. Give more rows a positive sample_weight, or "
      "change the folds.");
  for (Codes* rows : {&fold.x_rows, &fold.y_rows}) {
    rows->erase(rows->begin() + kept, rows->begin() + fold.n_train);
  }
  fold.weights.conservativeResize(kept);
  fold.n_train = kept;
}

}  // namespace

void join_rows(const Draw& draw, Fold& fold) {
  fold.y_rows = fold.x_rows;
  if (!draw.y_of.empty()) {
    for (Code& row : fold.y_rows) row = draw.y_of[row];
  }
  if (!draw.x_of.empty()) {
    for (Code& row : fold.x_rows) row = draw.x_of[row];
  }
}

std::vector<double> balancing_factors(const Fold& fold) {
  const auto present = static_cast<double>((fold.class_totals.array() > 0).count());
  std::vector<double> factors;
  for (double total : fold.class_totals)
    factors.push_back(total > 0 ? fold.total / (present * total) : 0);
  return factors;
}

bool is_weighted(const Dataset& data, const Model& model) {
  return !data.weights.empty() || data.weights_of || model.balance_classes ||
         !model.class_weights.empty();
}

Fold make_fold(const Dataset& data, const Model& model, const Job& job) {
  const bool weighted = is_weighted(data, model);
  Fold fold;
  list_rows(job.labels(), job.split->fold, fold);
  if (weighted && job.scores_training) {
    const Codes train(fold.x_train().begin(), fold.x_train().end());
    fold.x_rows.insert(fold.x_rows.end(), train.begin(), train.end());
  }
  join_rows(*job.draw, fold);
  if (weighted) {
    set_user_weights(data, fold);
    apply_class_weights(data, model, fold);
    drop_weightless(fold);
  }
  total_classes(data, fold);
  return fold;
}

}  // namespace latentcv
