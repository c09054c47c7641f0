#include "pls/state.hpp"

namespace latentcv {

ScoreRegression regression_of(const StateView& state) {
  ScoreRegression regression;
  regression.loadings = state_matrix(state, "head_loadings");
  const Index count = regression.components(), width = regression.loadings.cols();
  regression.intercepts = state_matrix(state, "y_mean", width, 1);
  regression.score_sums = state_matrix(state, "score_sums", count, 1);
  regression.class_totals = state_matrix(state, "class_totals", -1, 1);
  regression.score_r = state_matrix(state, "head_mixing");
  require(width > 0 &&
              (regression.class_totals.size() == 0 || regression.class_totals.size() == width) &&
              (regression.score_r.size() == 0 ||
               (regression.score_r.rows() == count && regression.score_r.cols() == count)),
          "The fitted model's arrays do not match one another.");
  return regression;
}

Calibration calibration_of(const StateView& state, Index count, Index classes) {
  const ConstRowMap maps = state_view(state, kCalibration, -1, 1 + classes);
  require(maps.rows() > 0 && classes > 0, "The fitted model's arrays do not match one another.");
  const auto own = maps.row(std::clamp<Index>(count, 1, maps.rows()) - 1);
  return {own[0], own.tail(classes)};
}

Matrix predictive_basis(const StateView& state, Index count) {
  const Matrix basis = state_matrix(state, "score_basis");
  require(basis.rows() >= count && basis.cols() == basis.rows(),
          "The fitted model's arrays do not match one another.");
  return basis.bottomRightCorner(count, count);
}

bool may_hide_bad_values(const Eigen::Ref<const Matrix>& products) {
  return products.cols() == 0 || !(products.lpNorm<1>() < 1e50);
}

void check_rows(const Eigen::Ref<const Matrix>& products, const Table& x, Team& team) {
  if (may_hide_bad_values(products)) scan_rows(x, team);
}

LinearForm linear_form(const StateView& state, const ScoreRegression& regression, Index count,
                       LinearForm::Kind kind) {
  require(count >= 0 && (kind == LinearForm::values || regression.class_totals.size() > 0),
          "These coefficients do not exist.");
  if (kind == LinearForm::values)
    return {regression.loadings.topRows(count), regression.intercepts};
  if (kind == LinearForm::logits) {
    const Calibration calibration = calibration_of(state, count, regression.intercepts.size());
    return {calibration.slope * regression.loadings.topRows(count),
            calibration.slope * regression.intercepts + calibration.intercepts};
  }
  Discriminant lda(regression);
  lda.fit(count);
  const Vector common = lda.slopes().rowwise().mean();
  return {lda.slopes().colwise() - common, lda.offsets.array() - lda.offsets.mean()};
}

Array<double> raw_weights(const StateView& state, const Matrix& slopes) {
  const Preprocessing steps(state);
  const Index p = steps.mean.size(), count = slopes.rows(), outputs = slopes.cols();
  const ConstRowMap rotations = state_view(state, "x_rotations", p);
  require(count <= rotations.cols(), "The fitted model's arrays do not match one another.");
  Array<double> weights = large_array({outputs, p});
  // `multiply` sums in a fixed order, so a count has the same bits wherever the arrays lie.
  constexpr Index kRun = 240;
  const Table table{rotations.data(), p, count, rotations.cols(), 1};
  const Vector zeros = Vector::Zero(count);
  Matrix run(padded_stride(kRun), count), sums(run.rows(), outputs);
  for (Index first = 0; count > 0 && first < p; first += kRun) {
    const Index size = std::min(kRun, p - first);
    load_columns({table, zeros.data()}, {first, size}, 0, count, run.data(), run.rows());
    multiply(size, outputs, count, {run.data(), run.rows()}, {slopes.data(), 1, count},
             {sums.data(), sums.rows()});
    for (Index k = 0; k < outputs; ++k)
      VectorMap(weights[k] + first, size) =
          sums.col(k).head(size).cwiseProduct(steps.factor.segment(first, size));
  }
  return weights;
}

}  // namespace latentcv
