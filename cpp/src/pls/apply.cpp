#include <cmath>

#include "device/device.hpp"
#include "operators/in_place.hpp"
#include "operators/kernel_lane.hpp"
#include "operators/table_products.hpp"
#include "pls/family.hpp"
#include "pls/fitted.hpp"
#include "pls/head.hpp"
#include "pls/learner.hpp"

namespace latentcv {
namespace {

struct Preprocessing {
  explicit Preprocessing(const StateView& state, Index cols = -1)
      : mean(state_view(state, "x_mean", cols, 1).data(), state_view(state, "x_mean").rows()),
        factor(state_view(state, "x_factor", mean.size(), 1).data(), mean.size()) {}
  ConstVectorMap mean, factor;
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
  const ConstRowMap kernel_rows = state_view(state, "kernel_rows", -1, p);
  const auto known = kernel_rows.transpose();
  const Matrix weights = state_matrix(state, "kernel_weights", known.cols());
  const Vector offsets = state_matrix(state, "kernel_offsets", weights.cols(), 1),
               known_norms = known.colwise().squaredNorm();
  if (model.device) {
    return device::scores(model, {Predictors(x.table, {}), x}, weights, known, team).rowwise() -
           offsets.transpose();
  }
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

// The weights on X less its mean that give `on_scores` times the first orthonormal scores.
Vector raw_weights(const StateView& state, const Preprocessing& steps, const Matrix& basis,
                   const Eigen::Ref<const Vector>& on_scores) {
  const Index count = on_scores.size();
  const ConstRowMap rotations = state_view(state, "x_rotations", steps.mean.size(), basis.rows());
  const Vector mix = basis.topLeftCorner(count, count) * on_scores;
  Vector weights(rotations.rows());
  for (Index j = 0; j < weights.size(); ++j)
    weights[j] = steps.factor[j] * rotations.row(j).head(count).dot(mix);
  return weights;
}

// Visits the model's counts with one linear function of each row, which is less work than its
// scores. `form(count)` gives the function's slopes on the scores, and its intercept.
template <class Form, class Visit>
void predict_linear(const Model& model, const StateView& state, Index components, const Table& x,
                    Team& team, const Form& form, const Visit& visit) {
  const Preprocessing steps(state, x.cols);
  const Shifted centred{x, steps.mean.data()};
  const Matrix basis = predictive_basis(state, components);
  const Index step = x.col_stride == 1 ? std::max<Index>(1, (1 << 15) / x.cols) * 8 : 2048;
  Matrix values = large_matrix(x.rows, 1);
  for (Index position = 0, done = -1; position < std::ssize(model.counts); ++position) {
    const Index count = std::min(model.counts[position], components);
    if (std::exchange(done, count) != count) {
      const auto [slopes, intercept] = form(count);
      const Vector weights = raw_weights(state, steps, basis, slopes);
      values.setZero();
      team.parallel_for(
          ceil_div(x.rows, step),
          [&](Index part) {
            add_times({centred, part * step, std::min(step, x.rows - part * step), 0, x.cols},
                      weights, values);
          },
          2e-10 * x.rows * x.cols);
      check_rows(values, x, team);
      values.array() += intercept;
    }
    visit(position, values);
  }
}

void predict_pls(const Model& model, const StateView& state, const Table& x,
                 std::span<const double>, const Wants& wants, Team& team,
                 const HeldOut::Visitor& visitor) {
  const Head head = head_of(state);
  const bool linear = !model.device && model.kernel == Kernel::linear;
  const Index classes = head.class_totals.size();
  Prediction said;
  if (linear && classes == 0 && head.intercepts.size() == 1) {
    return predict_linear(
        model, state, head.components(), x, team,
        [&](Index count) {
          return std::pair(head.loadings.col(0).head(count), head.intercepts[0]);
        },
        [&](Index position, const Matrix& values) {
          said.values = values;
          visitor(position, said);
        });
  }
  if (linear && classes == 2 && model.decision == Decision::lda && !model.decide && !wants.values) {
    Discriminant lda(head);
    const auto half_margin = [&](Index count) {
      lda.fit(count);
      return std::pair<Vector, double>((lda.slopes().col(1) - lda.slopes().col(0)) / 2,
                                       (lda.offsets[1] - lda.offsets[0]) / 2);
    };
    said.scores = large_matrix(x.rows, 2);
    return predict_linear(model, state, head.components(), x, team, half_margin,
                          [&](Index position, const Matrix& halves) {
                            said.scores << -halves, halves;
                            if (wants.labels) label_by_scores(said);
                            visitor(position, said);
                          });
  }
  Matrix scores = pls_scores(model, state, x, team);
  require(scores.cols() == head.components(),
          "The fitted model's arrays do not match one another.");
  const Matrix basis = predictive_basis(state, head.components());
  if (basis.isDiagonal(0)) {
    scores.array().rowwise() *= basis.diagonal().transpose().array();
  } else {
    scores *= basis;
  }
  Predictor predictor(head, model, scores, wants);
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
  const ConstRowMap rotations = state_view(state, "x_rotations", x.cols);
  if (model.device) {
    return device::scores(model, {Predictors(x, {}), {x, steps.mean.data(), steps.factor.data()}},
                          rotations, {}, team);
  }
  const Matrix weights = steps.factor.asDiagonal() * rotations;
  Matrix scores = project({x, steps.mean.data()}, {0, x.rows}, weights, team);
  check_rows(scores, x, team);
  return scores;
}

Distances measure_rows(const Shifted& z, const Eigen::Ref<const Matrix>& scores,
                       const Matrix& loadings, double total, Team& team, const View* fit) {
  const Vector t2 = scores.rowwise().squaredNorm() * std::max(total - 1, 1.0);
  const Vector residuals =
      fit && fit->model.device
          ? device::residuals(fit->model, {fit->source.x, z}, scores, loadings, team)
          : squared_residuals(z, scores, loadings, team);
  return {{t2.begin(), t2.end()}, {residuals.begin(), residuals.end()}};
}

Distances distances(const StateView& state, const Table& x, const Running& running) {
  check_layout(x);
  Team team(running.threads, running.poll);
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
  const Matrix scores = project(z, {0, x.rows}, rotations * basis, team);
  check_rows(scores, x, team);
  return measure_rows(z, scores,
                      basis.triangularView<Eigen::Upper>().solve(loadings.transpose()).transpose(),
                      state_view(state, "weight_total", 1, 1)(0, 0), team);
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
  const Index p = steps.mean.size();
  require_memory(8.0 * p * slopes.cols(), "The coefficients",
                 "Use predict, which does not form them.");
  const Matrix basis = predictive_basis(state, head.components());
  Coefficients found{Array<double>({slopes.cols(), p}), {}};
  Matrix weights;
  if (slopes.cols() > 2) {
    weights = steps.factor.asDiagonal() *
              state_view(state, "x_rotations", p, head.components()).leftCols(count) *
              basis.topLeftCorner(count, count);
  }
  for (Index k = 0; k < slopes.cols(); ++k) {
    const Vector column = slopes.cols() > 2 ? Vector(weights * slopes.col(k))
                                            : raw_weights(state, steps, basis, slopes.col(k));
    std::ranges::copy(column, found.slopes[k]);
    found.intercepts.push_back(intercepts[k] - column.dot(steps.mean));
  }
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
