#include <cmath>

#include "operators/kernel_lane.hpp"
#include "pls/family.hpp"
#include "pls/fitted.hpp"
#include "pls/head.hpp"
#include "pls/learner.hpp"

namespace latentcv {
namespace {

struct Preprocessing {
  explicit Preprocessing(const StateView& state, Index cols = -1)
      : mean(state_matrix(state, "x_mean", cols, 1)),
        factor(state_matrix(state, "x_factor", mean.size(), 1)) {}
  Vector mean, factor;
};

Head head_of(const StateView& state) {
  Head head;
  head.loadings = state_matrix(state, "head_loadings");
  const Index count = head.components(), width = head.loadings.cols();
  head.intercepts = state_matrix(state, "y_mean", width, 1);
  head.score_sums = state_matrix(state, "score_sums", count, 1);
  head.class_totals = state_matrix(state, "class_totals", -1, 1);
  head.mixing = state_matrix(state, "head_mixing");
  require(
      width > 0 && (head.class_totals.size() == 0 || head.class_totals.size() == width) &&
          (head.mixing.size() == 0 || (head.mixing.rows() == count && head.mixing.cols() == count)),
      "The fitted model's arrays do not match one another.");
  return head;
}

// Maps the last `count` presented scores to orthonormal ones.
Matrix predictive_basis(const StateView& state, Index count) {
  const Matrix basis = state_matrix(state, "score_basis");
  require(basis.rows() >= count && basis.cols() == basis.rows(),
          "The fitted model's arrays do not match one another.");
  return basis.bottomRightCorner(count, count);
}

// A bad value in X makes its row of a product huge or NaN, which saves a pass to look for one.
void check_rows(const Eigen::Ref<const Matrix>& products, const Table& x, Team& team) {
  if (products.cols() == 0 || !(products.lpNorm<1>() < 1e50)) scan_rows(x, team);
}

Matrix kernel_scores(const Model& model, const StateView& state, const Shifted& x, Team& team) {
  const Index p = x.table.cols;
  const Matrix known = state_matrix(state, "kernel_rows", -1, p).transpose();
  const Matrix weights = state_matrix(state, "kernel_weights", known.cols());
  const Vector offsets = state_matrix(state, "kernel_offsets", weights.cols(), 1),
               known_norms = known.colwise().squaredNorm();
  scan_rows(x.table, team);
  constexpr Index kRows = 192;
  Matrix scores(x.table.rows, weights.cols());
  team.parallel_for(
      ceil_div(x.table.rows, kRows),
      [&](Index part) {
        const RowSet rows = RowSet(0, x.table.rows).part(part * kRows, kRows);
        Matrix block(p, rows.count);
        load_rows(x, rows, 0, p, block.data(), p);
        Matrix kernel = known.transpose() * block;
        apply_kernel(model, p, kernel, known_norms, block.colwise().squaredNorm(), team);
        scores.middleRows(rows.first, rows.count) =
            (kernel.transpose() * weights).rowwise() - offsets.transpose();
      },
      (3e-9 + 5e-11 * p) * x.table.rows * known.cols());
  return scores;
}

void predict_pls(const Model& model, const StateView& state, const Table& x,
                 std::span<const double>, Team& team, const HeldOut::Visitor& visitor) {
  const Head head = head_of(state);
  Matrix scores = pls_scores(model, state, x, team);
  require(scores.cols() == head.components(),
          "The fitted model's arrays do not match one another.");
  scores *= predictive_basis(state, head.components());
  Predictor predictor(head, model, scores, {.values = true, .scores = true, .labels = true});
  Prediction said;
  for (Index position = 0; position < std::ssize(model.counts); ++position) {
    predictor.predict(model.counts[position], said);
    visitor(position, said);
    team.checkpoint();
  }
}

}  // namespace

Matrix pls_scores(const Model& model, const StateView& state, const Table& x, Team& team) {
  const Preprocessing steps(state, x.cols);
  if (model.kernel != Kernel::linear)
    return kernel_scores(model, state, {x, steps.mean.data(), steps.factor.data()}, team);
  const Matrix weights = steps.factor.asDiagonal() * state_matrix(state, "x_rotations", x.cols);
  Matrix scores = project({x, steps.mean.data()}, {0, x.rows}, weights, team);
  check_rows(scores, x, team);
  return scores;
}

Placed place_rows(const StateView& state, const Table& x, Team& team,
                  std::optional<Matrix> scores) {
  const Preprocessing steps(state, x.cols);
  const auto joined = [&](const std::string& name) {
    const Matrix orthogonal = state_matrix(state, "orthogonal_" + name, x.cols),
                 predictive = state_matrix(state, "x_" + name, x.cols);
    Matrix both(x.cols, orthogonal.cols() + predictive.cols());
    both.leftCols(orthogonal.cols()) = orthogonal;
    both.rightCols(predictive.cols()) = predictive;
    return both;
  };
  const Matrix rotations = joined("rotations"), loadings = joined("loadings");
  const Index count = rotations.cols();
  require(loadings.cols() == count, "The fitted model's arrays do not match one another.");
  const Matrix basis = state_matrix(state, "score_basis", count, count);
  const double total = state_matrix(state, "weight_total", 1, 1)(0);
  const Shifted scaled{x, steps.mean.data(), steps.factor.data()};

  Placed placed{scores ? std::move(*scores) : project(scaled, {0, x.rows}, rotations, team), {}};
  if (!scores) check_rows(placed.scores, x, team);
  const Vector t2 = (placed.scores * basis).rowwise().squaredNorm() * std::max(total - 1, 1.0);
  Matrix removed = Matrix::Zero(skewed(x.cols), count);
  removed.topRows(x.cols) = -loadings;
  const Vector residuals =
      squared_norms(scaled, team, [&](RowSet rows, Index col, Eigen::Ref<Matrix> tile) {
        if (count == 0) return;
        multiply(tile.rows(), rows.count, count, {&removed(col, 0), removed.rows()},
                 {&placed.scores(rows.first, 0), x.rows, 1}, {tile.data(), tile.outerStride()},
                 Write::add);
      });
  placed.distances = {{t2.begin(), t2.end()}, {residuals.begin(), residuals.end()}};
  return placed;
}

Distances distances(const StateView& state, const Table& x, const Running& running) {
  check_layout(x);
  Team team(running.threads, running.poll);
  return place_rows(state, x, team).distances;
}

Coefficients coefficients(const StateView& state, Index count, bool discriminant) {
  const Head head = head_of(state);
  const Preprocessing steps(state);
  require(count >= 0 && (!discriminant || head.class_totals.size() > 0),
          "These coefficients do not exist.");
  count = std::min(count, head.components());
  Matrix slopes = head.loadings.topRows(count);
  Vector intercepts = head.intercepts;
  if (discriminant) {
    Discriminant lda(head);
    lda.fit(count);
    slopes = lda.slopes().colwise() - lda.slopes().rowwise().mean();
    intercepts = lda.offsets.array() - lda.offsets.mean();
  }
  const Matrix rotations = state_matrix(state, "x_rotations", steps.mean.size(), head.components());
  const Matrix on_scores =
      predictive_basis(state, head.components()).topLeftCorner(count, count) * slopes;
  const Matrix weights = steps.factor.asDiagonal() * rotations.leftCols(count);
  require_memory(8.0 * weights.rows() * slopes.cols(), "The coefficients",
                 "Use predict, which does not form them.");
  Coefficients found{Array<double>({slopes.cols(), weights.rows()}), {}};
  // Eigen's rounding depends on the alignment of the destination, which only its own storage fixes.
  Vector column(weights.rows());
  for (Index k = 0; k < slopes.cols(); ++k) {
    column.noalias() = weights * on_scores.col(k);
    std::ranges::copy(column, found.slopes[k]);
  }
  intercepts -= on_scores.transpose() * (weights.transpose() * steps.mean);
  found.intercepts.assign(intercepts.begin(), intercepts.end());
  return found;
}

// Kvalheim's ratio: the variance of each column that the fitted values explain, over the rest.
Array<double> selectivity_ratio(const StateView& state) {
  const Head head = head_of(state);
  const Eigen::ArrayXd squares = state_matrix(state, "x_squares", -1, 1).array();
  const Matrix loadings = state_matrix(state, "x_loadings", squares.size(), head.components());
  const Matrix directions = predictive_basis(state, head.components())
                                .transpose()
                                .triangularView<Eigen::Lower>()
                                .solve(head.loadings);
  Matrix ratios = loadings * directions;
  for (Index k = 0; k < ratios.cols(); ++k) {
    const Eigen::ArrayXd explained =
        ratios.col(k).array().square() / head.loadings.col(k).squaredNorm();
    ratios.col(k) = (explained > 0).select(explained / (squares - explained).max(0.0), 0);
  }
  return to_array(ratios.transpose());
}

const Family& pls_family() {
  static const Family family{pls_learners, fit_pls, pls_scores, predict_pls};
  return family;
}

}  // namespace latentcv
