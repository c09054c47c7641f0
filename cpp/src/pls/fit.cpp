#include <cmath>

#include "device/device.hpp"
#include "pls/fitted.hpp"
#include "pls/held_out.hpp"
#include "pls/learner.hpp"

namespace latentcv {
namespace {

// Turns one lane's components into the arrays of a fitted model. Scores are presented as
// found.scores * presentation, which sets their scale and sign.
class Writer {
 public:
  Writer(const Model& model, const Components& found, const Matrix& loadings, State& state,
         Team& team)
      : model_(model),
        found_(found),
        lane_(found.lane),
        loadings_(loadings),
        state_(state),
        team_(team),
        first_(found.orthogonal),
        count_(found.count - first_),
        head_(LaneFit(found, model).head()) {}

  void write() {
    const Index size = lane_.view.has_kernel() ? lane_.fold.n_train : lane_.variables.span;
    const Index start = lane_.response.size() ? lane_.fold.n_train : size;
    rotations_ = found_.scores.block(start, 0, size, found_.count);
    put("x_mean", lane_.columns.mean);
    put("x_factor", lane_.columns.factor);
    put("x_scale",
        (lane_.columns.factor.array() > 0).select(lane_.columns.factor.cwiseInverse(), 1));
    put("weight_total", Vector::Constant(1, lane_.fold.total));
    put("status", Vector::Constant(1, static_cast<double>(LaneFit(found_, model_).status)));
    lane_.view.has_kernel() ? write_kernel() : write_linear();
    if (model_.method == Method::ncpls) write_modes();
  }

 private:
  template <class Derived>
  void put(const std::string& name, const Eigen::DenseBase<Derived>& values) {
    state_[name] = to_array(values);
  }

  // Also makes the largest entry of each weight positive.
  void write_head(Matrix& weights) {
    presentation_.setIdentity(found_.count, found_.count);
    if (model_.method == Method::svd) presentation_ = found_.mixing.topLeftCorner(count_, count_);
    for (Index k = 0; k < found_.count; ++k) {
      if (k < first_ || (model_.method == Method::nipals && !lane_.view.has_kernel()))
        presentation_(k, k) = found_.mixing(k, k);
      if (weights.col(k).maxCoeff() >= -weights.col(k).minCoeff()) continue;
      weights.col(k) *= -1;
      presentation_.col(k) *= -1;
    }
    inverse_ = presentation_.triangularView<Eigen::Upper>().solve(
        Matrix::Identity(found_.count, found_.count));
    put("score_basis", inverse_);
    put("head_loadings", head_.loadings);
    put("head_mixing", head_.mixing);
    put("score_sums", head_.score_sums);
    put("class_totals", head_.class_totals);
    put("y_mean", head_.intercepts);
    put("y_loadings", (inverse_.bottomRightCorner(count_, count_) * head_.loadings).transpose());
    put("y_explained", head_.loadings.rowwise().squaredNorm() / lane_.summary.squares);
  }

  void write_linear() {
    Matrix weights =
        (model_.method == Method::simpls ? rotations_ : found_.weights).leftCols(found_.count);
    write_head(weights);
    const bool diagonal = model_.method != Method::svd;
    const Matrix rotations = diagonal ? Matrix(rotations_ * presentation_.diagonal().asDiagonal())
                                      : rotations_ * presentation_;
    const Matrix loadings = diagonal ? Matrix(loadings_ * inverse_.diagonal().asDiagonal())
                                     : loadings_ * inverse_.transpose();
    put("x_weights", weights.rightCols(count_));
    put("x_rotations", rotations.rightCols(count_));
    put("x_loadings", loadings.rightCols(count_));
    put("orthogonal_weights", weights.leftCols(first_));
    put("orthogonal_rotations", rotations.leftCols(first_));
    put("orthogonal_loadings", loadings.leftCols(first_));
    put("x_explained",
        loadings_.rightCols(count_).colwise().squaredNorm().transpose() / lane_.energy);
    put("x_squares", lane_.columns.squares);
    put("vip", vip());
    const Shifted z{lane_.view.source.x.table, lane_.columns.mean.data(),
                    lane_.columns.factor.data()};
    std::optional<Matrix> scores = known_scores();
    if (!scores && model_.device)
      scores = device::scores(model_, {lane_.view.source.x, z}, rotations, {}, team_);
    if (!scores) scores = project(z, {0, z.table.rows}, rotations, team_);
    put("x_scores", scores->rightCols(count_));
    put("orthogonal_scores", scores->leftCols(first_));
    const Distances found =
        measure_rows(z, *scores, loadings, inverse_, lane_.fold.total, team_, &lane_.view);
    put("t2", ConstVectorMap(found.hotelling_t2.data(), z.table.rows));
    put("q_residuals", ConstVectorMap(found.q_residuals.data(), z.table.rows));
  }

  // Wold's VIP, on orthonormal weights: those of NIPALS, which for one response SIMPLS shares.
  Vector vip() const {
    const Index p = lane_.variables.span;
    const bool as_found = (model_.method != Method::simpls && model_.method != Method::opls) ||
                          lane_.view.steering.width == 1;
    Matrix orthonormal;
    if (!as_found) orthonormal = found_.weights.middleCols(first_, count_);
    const Vector explained = head_.loadings.rowwise().squaredNorm();
    Vector sums = Vector::Zero(p);
    for (Index k = 0; k < count_; ++k) {
      if (!as_found)
        orthonormal.col(k) /=
            std::sqrt(orthogonalise({p, p}, orthonormal, k, orthonormal.col(k).data()));
      sums += explained[k] *
              (as_found ? found_.weights.col(first_ + k) : std::as_const(orthonormal).col(k))
                  .cwiseAbs2();
    }
    sums.array() *= (lane_.columns.squares.array() > 0).cast<double>();
    const auto varying = static_cast<double>((lane_.columns.squares.array() > 0).count());
    return sums.sum() > 0 ? Vector((sums * (varying / sums.sum())).cwiseSqrt())
                          : Vector::Constant(p, kNaN);
  }

  void write_kernel() {
    const auto& lane = static_cast<const RowLane&>(lane_);
    const Table& table = lane.view.source.x.table;
    Matrix weights = Matrix::Zero(table.rows, count_), loadings = weights;
    for (Index k = 0; k < count_; ++k) {
      lane.scatter(rotations_.col(k).data(), weights.col(k).data());
      lane.scatter(loadings_.col(k).data(), loadings.col(k).data());
    }
    write_head(weights);
    const Matrix used = weights(lane.fold.x_rows, Eigen::all);
    RowMatrix rows(lane.fold.n_train, table.cols);
    load_rows({table, lane.columns.mean.data(), lane.columns.factor.data()}, lane.fold.x_rows, 0,
              table.cols, rows.data(), table.cols);
    put("x_weights", weights);
    put("x_loadings", loadings * presentation_);
    put("kernel_rows", rows);
    put("kernel_weights", used);
    put("kernel_offsets", used.transpose() * lane.kernel_means);
    const std::optional<Matrix> scores = known_scores();
    put("x_scores", scores ? *scores : pls_scores(model_, view(state_), table, team_));
  }

  // The lane has no scores for rows without weight, and none at all if it holds only moments.
  std::optional<Matrix> known_scores() const {
    const Index rows = lane_.view.source.x.table.rows;
    if (lane_.response.rows() < rows) return {};
    Matrix scores = found_.scores.topLeftCorner(rows, found_.count) * presentation_;
    if (lane_.fold.weights.size()) scores.array().colwise() /= lane_.fold.weights.array().sqrt();
    return scores;
  }

  void write_modes() {
    const ModeRecord& record = found_.modes;
    const auto put_list = [&](const char* name, const std::vector<double>& list) {
      put(name, ConstVectorMap(list.data(), count_));
    };
    put_list("canonical_correlations", record.correlations);
    put_list("rank_one_errors", record.errors);
    put_list("sweeps", record.sweeps);
    put_list("converged", record.converged);
    const std::vector<Index>& shape = lane_.view.source.x.shape;
    for (std::size_t j = 0; model_.multilinear && j < shape.size(); ++j) {
      Matrix weights(shape[j], count_);
      for (Index k = 0; k < count_; ++k) {
        Index largest;
        record.weights[j].col(k).cwiseAbs().maxCoeff(&largest);
        weights.col(k) =
            record.weights[j].col(k) * std::copysign(1.0, record.weights[j](largest, k));
      }
      put("mode_weights_" + std::to_string(j), weights);
    }
  }

  const Model& model_;
  const Components& found_;
  const Lane& lane_;
  const Matrix& loadings_;
  State& state_;
  Team& team_;
  Index first_, count_;
  Head head_;
  Matrix rotations_, presentation_, inverse_;
};

struct Whole : Findings {
  Whole(Lane& lane, Index wanted) : found(lane, wanted) {}
  Components found;
  Matrix loadings;
};

Task fit_lane(const Recipe& recipe, Lane& lane, std::unique_ptr<Findings>& findings) {
  findings = std::make_unique<Whole>(lane, recipe.filters[0] + recipe.components);
  Whole& whole = static_cast<Whole&>(*findings);
  const std::function<void(Index)> done = [](Index) {};
  co_await find_components(recipe, whole.found, done);
  if (lane.doubted || whole.found.count == 0) {
    whole.loadings.resize(lane.variables.length, 0);
    co_return;
  }
  whole.loadings.resize(lane.variables.length, whole.found.count);
  co_await lane.adjoint(whole.found.scores.data(), whole.loadings.data(), whole.found.count);
}

}  // namespace

State fit_pls(const Dataset& data, const Model& model, Team& team) {
  const Draw draw{std::make_shared<Plan>(whole_plan(data.rows))};
  const Job job{&draw, &draw.plan->splits[0]};
  const Source source{data, *data.predictors};
  const Workload workload{*draw.plan};
  const Index only = 0;
  Lanes lanes(source, {&model, 1}, {&only, 1}, workload, true);
  State state;
  const Work work{
      [&](Lane& lane, auto& findings) { return fit_lane(lanes.recipes[0], lane, findings); },
      [&](Index, Lane& lane, Findings* findings) {
        require((lane.fold.class_totals.array() > 0).count() != 1,
                "Only one class has any weight, and a classifier needs at least two.");
        const Whole& whole = static_cast<Whole&>(*findings);
        Writer(model, whole.found, whole.loadings, state, team).write();
      }};
  std::set<std::string> names;
  lanes.run({&job, 1}, work, team, names);
  return state;
}

}  // namespace latentcv
