#include "fpca/regression.hpp"

#include "fpca/logistic.hpp"

namespace latentcv::fpca {
namespace {

Path empty_path(Index columns, Index entries) {
  return {Matrix::Zero(columns, entries), std::vector(entries, Status::rank_deficient),
          Vector::Constant(entries, kNaN)};
}

Path fit_least_squares(const Design& design, Vector y, Index entries, Team& team) {
  const auto n = static_cast<double>(y.size());
  // Shifted first, so that a constant response leaves exact zeros.
  const double shift = y[0];
  y.array() -= shift;
  const double rest = y.mean();
  y.array() -= rest;

  Matrix slopes(design.rank, 1);
  const auto add = [&](Index first, Index count, Matrix& part) {
    part.col(0).noalias() +=
        design.columns.block(first, 0, count, design.rank).transpose() * y.segment(first, count);
  };
  sum_over_rows(y.size(), slopes, std::cref(add), team);
  slopes /= n;
  slopes(0, 0) = shift + rest;
  return least_squares_path(slopes, y.squaredNorm() / n, design.fixed, entries);
}

void fit_binomial(const Design& design, const Vector& y, std::span<const Index> counts, bool firth,
                  bool scores_training, Path& path, Team& team) {
  path.mean = y.mean();
  const double total = path.mean * (1 - path.mean) * static_cast<double>(y.size());
  Logistic logistic(design, y, firth, team);
  Status status = total > 0 ? Status::ok : Status::single_class;
  Vector start = Vector::Zero(design.rank);
  for (Index position = -1; position < std::ssize(counts); ++position) {
    const Index count = position < 0 ? 0 : counts[position], size = design.fixed + count;
    if (size > design.rank) return;
    // Classes that some columns separate stay separated with more.
    if (status == Status::ok || status == Status::diverged) {
      auto coefficients = path.coefficients.col(count).head(size);
      coefficients = start.head(size);
      if (size > 1) {
        status = logistic.fit(coefficients);
      } else {
        // For the intercept alone, Firth's penalty adds a half to each class.
        const double second = y.sum(), half = firth ? 0.5 : 0;
        coefficients[0] = std::log((second + half) / (y.size() - second + half));
      }
      // Firth's objective can have several maxima, so its start must not depend on other counts.
      if (status == Status::ok && !firth) start.head(size) = coefficients;
      if (status == Status::ok && scores_training) {
        const Vector linear = design.columns.topLeftCorner(y.size(), size) * coefficients;
        path.r2y[count] = 1 - (y - probabilities(linear)).squaredNorm() / total;
      }
    }
    path.statuses[count] = status;
  }
}

}  // namespace

Path fit_path(const Design& design, const Dataset& data, Rows y_train,
              std::span<const Index> counts, bool firth, bool scores_training, Team& team) {
  const Index entries = counts.back() + 1;
  Vector y(design.n_train);
  if (!data.has_classes()) {
    for (Index i = 0; i < y.size(); ++i) y[i] = data.y[y_train[i]];
    return fit_least_squares(design, std::move(y), entries, team);
  }
  for (Index i = 0; i < y.size(); ++i) y[i] = data.labels[y_train[i]];
  Path path = empty_path(design.rank, entries);
  fit_binomial(design, y, counts, firth, scores_training, path, team);
  return path;
}

Path least_squares_path(const Vector& slopes, double variance, Index fixed, Index entries) {
  Path path = empty_path(slopes.size(), entries);
  path.mean = slopes[0];
  for (Index count = 0, size = fixed; count < entries && size <= slopes.size(); ++count, ++size) {
    path.coefficients.col(count).head(size) = slopes.head(size);
    path.statuses[count] = variance > 0 ? Status::ok : Status::no_components;
    if (variance > 0) path.r2y[count] = slopes.segment(1, size - 1).squaredNorm() / variance;
  }
  return path;
}

Vector probabilities(const Eigen::Ref<const Vector>& log_odds) {
  return (1 + (-log_odds.array()).min(700.0).exp()).inverse();
}

void predict_from(const Eigen::Ref<const Vector>& linear, bool classes,
                  const RequiredOutputs& required, Prediction& prediction) {
  if (!classes) {
    if (required.values) prediction.values = linear;
    return;
  }
  if (required.values || required.scores) {
    prediction.values.resize(linear.size(), 2);
    prediction.values.col(0) = probabilities(-linear);
    prediction.values.col(1) = probabilities(linear);
    if (required.scores) prediction.scores = prediction.values;
  }
  if (!required.labels) return;
  prediction.labels.resize(linear.size());
  for (Index i = 0; i < linear.size(); ++i) prediction.labels[i] = linear[i] > 0;
}

}  // namespace latentcv::fpca
