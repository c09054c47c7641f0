// Scores predictions that were made elsewhere.
#include "scoring/score_table.hpp"

namespace latentcv {
namespace {

Matrix indicators(Rows labels, Index classes) {
  Matrix y = Matrix::Zero(std::ssize(labels), classes);
  for (Index i = 0; i < y.rows(); ++i) y(i, labels[i]) = 1;
  return y;
}

}  // namespace

double evaluate(const std::string& name, const MetricInputs& given, Aggregate aggregate) {
  const Index n = given.rows, classes = given.classes;
  require(n >= 1 && classes >= 0, "There is nothing to evaluate.");
  require(classes <= std::max<Index>(2 * n, 1 << 16), "There are far more classes than rows.");
  const auto are_labels = [&](Rows codes) {
    return std::ssize(codes) == n &&
           std::ranges::all_of(codes, [&](Code code) { return code >= 0 && code < classes; });
  };
  require(std::ssize(given.y) % n == 0 &&
              (classes ? given.y.empty() && are_labels(given.labels) : given.labels.empty()),
          "Give one response, or one class code, per prediction.");
  const Metric metric{name == "r2y" ? "q2y" : name};
  const Scorer scorer(metric, aggregate, {given.y.data(), n, std::ssize(given.y) / n}, given.labels,
                      given.classes);
  const RequiredOutputs required = scorer.required;
  const Index q = scorer.responses;
  require((!(required.values || required.errors) || std::ssize(given.values) == n * q) &&
              (!required.scores || std::ssize(given.scores) == n * q) &&
              (!required.labels || are_labels(given.predicted)),
          "The predictions that this metric reads are missing, or have the wrong shape.");

  const std::span<const Index> sizes =
      given.fold_sizes.empty() ? std::span(&n, 1) : given.fold_sizes;
  const Index folds = std::ssize(sizes);
  const auto suits_folds = [&](std::span<const double> table) {
    return table.empty() || std::ssize(table) == folds * q;
  };
  require(std::ranges::all_of(sizes, [&](Index size) { return size >= 1 && size <= n; }) &&
              std::reduce(sizes.begin(), sizes.end()) == n && suits_folds(given.training_means) &&
              suits_folds(given.score_offsets) && suits_folds(given.error_factors),
          "The folds do not match the predictions.");

  Matrix observed;
  Eigen::RowVectorXd mean;
  if (required.errors) {
    observed = classes ? indicators(given.labels, classes) : Matrix(scorer.y);
    mean = observed.row(0) + (observed.rowwise() - observed.row(0)).colwise().mean();
  }
  const auto of_fold = [&](std::span<const double> table, Index fold, double otherwise) -> Vector {
    if (table.empty()) return Vector::Constant(q, otherwise);
    return ConstVectorMap(&table[fold * q], q);
  };
  const Repeat all{folds};
  ScoreTable score_table(scorer, {&all, 1}, 1);
  const Codes rows = first_codes(n);
  for (Index fold = 0, first = 0; fold < folds; first += sizes[fold++]) {
    const Index size = sizes[fold];
    Prediction prediction;
    prediction.score_offsets = of_fold(given.score_offsets, fold, 0);
    prediction.error_factors = of_fold(given.error_factors, fold, 1);
    if (required.values || required.errors)
      prediction.values = ConstRowMap(&given.values[first * q], size, q);
    if (required.scores) prediction.scores = ConstRowMap(&given.scores[first * q], size, q);
    if (required.labels)
      prediction.labels.assign(&given.predicted[first], &given.predicted[first] + size);
    if (required.errors) {
      if (!given.training_means.empty()) mean = ConstRowMap(&given.training_means[fold * q], 1, q);
      prediction.squared_error = ((prediction.values - observed.middleRows(first, size)) *
                                  prediction.error_factors.asDiagonal())
                                     .squaredNorm();
      prediction.squared_total = ((observed.middleRows(first, size).rowwise() - mean) *
                                  prediction.error_factors.asDiagonal())
                                     .squaredNorm();
    }
    score_table.record(fold, 0, scorer.truth(Rows(rows).subspan(first, size)), prediction);
  }
  return score_table.score(0, aggregate);
}

}  // namespace latentcv
