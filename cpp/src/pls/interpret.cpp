#include "pls/interpret.hpp"

#include "data/projection.hpp"
#include "pls/state.hpp"
#include "support/packets.hpp"

namespace latentcv {

void write_t2(const Eigen::Ref<const Matrix>& scores, double total, double* out) {
  VectorMap t2(out, scores.rows());
  t2.setZero();
  for (Index k = 0; k < scores.cols(); ++k) t2 += scores.col(k).cwiseAbs2();
  t2 *= std::max(total - 1, 1.0);
}

Distances distances(const StateView& state, const Table& given, const ExecutionOptions& execution) {
  require(!state.contains(kSampleShape),
          "distances needs a model without steps. Apply the steps with apply_step, and fit their "
          "output.");
  check_layout(given);
  Buffer storage;
  const Table x = without_masked(state, given, storage);
  Team team(execution.threads, execution.poll);
  const Preprocessing steps(state, x.cols);
  const auto joined = [&](const std::string& name) {
    const ConstRowMap orthogonal = state_view(state, "orthogonal_" + name, x.cols),
                      predictive = state_view(state, "x_" + name, x.cols);
    Matrix both(x.cols, orthogonal.cols() + predictive.cols());
    both.leftCols(orthogonal.cols()) = orthogonal;
    both.rightCols(predictive.cols()) = predictive;
    return both;
  };
  const Matrix rotations = joined("rotations"), loadings = joined("loadings");
  const Index count = rotations.cols();
  require(loadings.cols() == count, "The fitted model's arrays do not match one another.");
  const Shifted z{x, steps.mean.data(), steps.factor.data()};
  const Matrix basis = state_matrix(state, "score_basis", count, count);
  const double total = state_view(state, "weight_total", 1, 1)(0, 0);
  Distances found{std::vector<double>(x.rows), std::vector<double>(x.rows)};
  project_with_residuals(
      z, rotations * basis,
      basis.triangularView<Eigen::Upper>().solve(loadings.transpose()).transpose(), team,
      [&](Index first, const auto& scores, const auto& residuals) {
        write_t2(scores, total, found.hotelling_t2.data() + first);
        std::copy_n(residuals.data(), residuals.size(), found.q_residuals.data() + first);
      });
  check_rows(ConstVectorMap(found.q_residuals.data(), x.rows), x, team);
  return found;
}

Coefficients coefficients(const StateView& state, Index count, bool discriminant) {
  const ScoreRegression regression = regression_of(state);
  const Preprocessing steps(state);
  count = std::min(count, regression.components());
  const LinearForm::Kind of_classes =
      state.contains(kCalibration) ? LinearForm::logits : LinearForm::lda;
  const auto [slopes, intercepts] =
      linear_form(state, regression, count, discriminant ? of_classes : LinearForm::values);
  const Index p = steps.mean.size();
  require_memory(8.0 * p * slopes.cols(), "The coefficients",
                 "Use predict, which does not form them.");
  const Matrix basis = predictive_basis(state, regression.components());
  Coefficients found{raw_weights(state, basis.topLeftCorner(count, count) * slopes), {}};
  for (Index k = 0; k < slopes.cols(); ++k)
    found.intercepts.push_back(intercepts[k] -
                               simd::row_dot(found.slopes[k], steps.mean.data(), p));
  return found;
}

// Kvalheim's ratio: the variance of each column that the fitted values explain, over the rest.
Array<double> selectivity_ratio(const StateView& state) {
  const ScoreRegression regression = regression_of(state);
  const Eigen::ArrayXd squares = state_matrix(state, "x_squares", -1, 1).array();
  const Matrix loadings =
      state_matrix(state, "x_loadings", squares.size(), regression.components());
  const Matrix directions = predictive_basis(state, regression.components())
                                .transpose()
                                .triangularView<Eigen::Lower>()
                                .solve(regression.loadings);
  Matrix ratios = loadings * directions;
  for (Index k = 0; k < ratios.cols(); ++k) {
    const Eigen::ArrayXd explained =
        ratios.col(k).array().square() / regression.loadings.col(k).squaredNorm();
    ratios.col(k) = (explained > 0).select(explained / (squares - explained).max(0.0), 0);
  }
  return to_array(ratios.transpose());
}

}  // namespace latentcv
