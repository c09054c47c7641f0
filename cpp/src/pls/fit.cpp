// The final fit of a PLS model, and the arrays that it keeps.
#include <cmath>

#include "data/projection.hpp"
#include "data/table_products.hpp"
#include "device/device.hpp"
#include "operators/gamma.hpp"
#include "pls/blocks.hpp"
#include "pls/family.hpp"
#include "pls/held_out.hpp"
#include "pls/interpret.hpp"
#include "pls/shared_lanes.hpp"
#include "pls/y_scores.hpp"

namespace latentcv {
namespace {

// Writes `count` columns of values * mix from `first` on, in C order. They mix only with each
// other.
void write_part(const Eigen::Ref<const Matrix>& values, const Matrix& mix, Index first, Index count,
                double* out) {
  if (count == 0) return;
  const auto own = mix.block(first, first, count, count);
  const auto columns = values.middleCols(first, count);
  if (!own.isDiagonal(0)) return write_rows(columns * own, out);
  write_rows(columns, out, Vector(own.diagonal()).data());
}

// Turns one lane's components into the arrays of a fitted model. The scores that users see are the
// orthonormal ones times `normalisation_`, which sets their scale and sign.
class Writer {
 public:
  Writer(const Model& model, const Components& found, State& state, Team& team)
      : model_(model),
        algorithm_(settings_of(model).algorithm),
        traits_(traits_of(algorithm_)),
        found_(found),
        lane_(found.lane),
        loadings_(found.loadings),
        state_(state),
        team_(team),
        first_(found.orthogonal),
        count_(found.count - first_),
        regression_(LaneFit(found, algorithm_).regression()),
        rotations_(lane_.rotations(found.scores, found.count)) {}

  void write() {
    put("x_mean", lane_.columns().mean);
    put("x_factor", lane_.columns().factor);
    put("x_scale",
        (lane_.columns().factor.array() > 0).select(lane_.columns().factor.cwiseInverse(), 1));
    put("weight_total", Vector::Constant(1, lane_.fold().total));
    put("status", Vector::Constant(1, static_cast<double>(LaneFit(found_, algorithm_).status)));
    lane_.config().has_kernel() ? write_kernel() : write_linear();
    if (algorithm_ == Algorithm::ncpls) write_modes();
  }

 private:
  template <class Derived>
  void put(const std::string& name, const Eigen::DenseBase<Derived>& values) {
    state_[name] = to_array(values);
  }

  // Puts values * mix, as its orthogonal and its predictive columns.
  void put_parts(const std::string& name, const Eigen::Ref<const Matrix>& values,
                 const Matrix& mix) {
    const auto part = [&](Index first, Index count) {
      Array<double> array = large_array({values.rows(), count});
      write_part(values, mix, first, count, array.values.data());
      return array;
    };
    if (!lane_.config().has_kernel()) state_["orthogonal_" + name] = part(0, first_);
    state_["x_" + name] = part(first_, count_);
  }

  // Puts the weights too, each with its largest entry positive.
  void write_regression(const Eigen::Ref<const Matrix>& weights) {
    Vector signs = Vector::Ones(found_.count);
    normalisation_.setIdentity(found_.count, found_.count);
    if (traits_.scores == AlgorithmTraits::not_orthogonalised)
      normalisation_ = found_.score_r.topLeftCorner(count_, count_);
    for (Index k = 0; k < found_.count; ++k) {
      if (k < first_ ||
          (traits_.scores == AlgorithmTraits::unit_weights && !lane_.config().has_kernel()))
        normalisation_(k, k) = found_.score_r(k, k);
      if (weights.col(k).maxCoeff() >= -weights.col(k).minCoeff()) continue;
      signs[k] = -1;
      normalisation_.col(k) *= -1;
    }
    put_parts("weights", weights, signs.asDiagonal());
    inverse_ = normalisation_.triangularView<Eigen::Upper>().solve(
        Matrix::Identity(found_.count, found_.count));
    put("score_basis", inverse_);
    put("head_loadings", regression_.loadings);
    put("head_mixing", regression_.score_r);
    put("score_sums", regression_.score_sums);
    put("class_totals", regression_.class_totals);
    put("y_mean", regression_.intercepts);
    put("y_loadings",
        (inverse_.bottomRightCorner(count_, count_) * regression_.loadings).transpose());
    put("y_explained", explained_y() / lane_.summary().squares);
    const Vector& factors = lane_.summary().factors;
    put("y_scale", factors.size() ? Vector(factors.cwiseInverse())
                                  : Vector::Ones(regression_.intercepts.size()));
  }

  // The sum of squares that each predictive component explains, of y as the model sees it.
  Vector explained_y() const {
    const Vector& factors = lane_.summary().factors;
    if (factors.size() == 0) return regression_.loadings.rowwise().squaredNorm();
    return (regression_.loadings * factors.asDiagonal()).rowwise().squaredNorm();
  }

  void write_linear() {
    write_regression(traits_.reports_rotations
                         ? rotations_
                         : Eigen::Ref<const Matrix>(found_.weights.leftCols(found_.count)));
    put_parts("rotations", rotations_, normalisation_);
    put_parts("loadings", loadings_, inverse_.transpose());
    put("x_explained",
        loadings_.rightCols(count_).colwise().squaredNorm().transpose() / lane_.z_squared_norm());
    put("x_squares", lane_.columns().squares);
    put("x_deviations", lane_.columns().deviations);
    put("vip",
        as_vip(traits_.vip == AlgorithmTraits::loadings ? loading_shares() : weight_shares()));
    write_training_rows();
    write_y_scores();
    const MultiblockPls* const blocks = std::get_if<MultiblockPls>(&model_.method);
    if (blocks || selects(algorithm_)) write_support();
    if (!blocks) return;
    const StateView written = view(state_);
    write_blocks(*blocks, lane_, state_matrix(written, "x_weights"),
                 state_matrix(written, "x_scores") * inverse_.diagonal().asDiagonal(),
                 explained_y(), state_, team_);
  }

  // The scores, T2 and Q of each row.
  void write_training_rows() {
    const LaneConfig& config = lane_.config();
    const Shifted z{config.source.x.table, lane_.columns().mean.data(),
                    lane_.columns().factor.data()};
    const auto room = [&](const char* name, Index cols) {
      return (state_[name] = large_array({z.table.rows, cols})).values.data();
    };
    double *const orthogonal = room("orthogonal_scores", first_),
                  *const predictive = room("x_scores", count_), *const t2 = room("t2", 1),
                  *const q = room("q_residuals", 1);
    const UseScores write = [&](Index row, const auto& scores, const auto& residuals) {
      write_part(scores, normalisation_, 0, first_, orthogonal + row * first_);
      write_part(scores, normalisation_, first_, count_, predictive + row * count_);
      write_t2(scores, lane_.fold().total, t2 + row);
      std::copy_n(residuals.data(), residuals.size(), q + row);
    };
    if (!has_scores() && !model_.device)
      return project_with_residuals(z, rotations_, loadings_, team_, write);
    Matrix own;
    if (!has_scores()) own = device::scores(config, {config.source.x, z}, rotations_, {}, 0, team_);
    const auto scores = has_scores() ? known_scores(own) : Eigen::Ref<const Matrix>(own);
    write(0, scores,
          config.device ? device::residuals(config, {config.source.x, z}, scores, loadings_, team_)
                        : squared_residuals(z, scores, loadings_, team_));
  }

  // u = F c / c'c, where F is what the earlier components leave of y as the model sees it, and c
  // holds the component's loadings on that.
  void write_y_scores() {
    const Vector& factors = lane_.summary().factors;
    Matrix weights = regression_.loadings;
    if (factors.size()) weights *= factors.cwiseAbs2().asDiagonal();
    const Eigen::ArrayXd explained = explained_y();
    weights = (explained > 0)
                  .select(normalisation_.diagonal().tail(count_).array() / explained, 0)
                  .matrix()
                  .asDiagonal() *
              weights;
    const Matrix shared = -regression_.loadings * weights.transpose();
    const Matrix earlier = shared.triangularView<Eigen::StrictlyUpper>();
    keep_y_scores(lane_.config().source.data, regression_.intercepts,
                  inverse_.bottomRightCorner(count_, count_) * earlier, weights.transpose(), state_,
                  team_);
  }

  void write_support() {
    if (algorithm_ != Algorithm::eliminate) {
      return put("support",
                 (found_.weights.leftCols(count_).array() != 0).rowwise().any().cast<double>());
    }
    const Index p = std::ssize(found_.order);
    const std::vector<Index> sizes = settings_of(model_).n_variables;
    Vector support = Vector::Zero(p);
    support(Rows(found_.order).first(sizes.empty() ? p : std::min(sizes[0], p))).setOnes();
    put("support", support);
    put("order", Eigen::Map<const Eigen::VectorXi>(found_.order.data(), p).cast<double>());
  }

  // Wold's VIP, on orthonormal weights: those of NIPALS, which for one response SIMPLS shares.
  Vector weight_shares() const {
    const Index p = lane_.variables().dot_length;
    const bool as_found = traits_.vip == AlgorithmTraits::weights ||
                          (algorithm_ == Algorithm::simpls && lane_.responses() == 1);
    Matrix orthonormal;
    if (!as_found) orthonormal = found_.weights.middleCols(first_, count_);
    const Vector explained = explained_y();
    Vector sums = Vector::Zero(p);
    for (Index k = 0; k < count_; ++k) {
      if (!as_found)
        orthonormal.col(k) /=
            std::sqrt(orthogonalise({p, p}, orthonormal, k, orthonormal.col(k).data()));
      sums += explained[k] *
              (as_found ? found_.weights.col(first_ + k) : std::as_const(orthonormal).col(k))
                  .cwiseAbs2();
    }
    return sums;
  }

  // VIP4,p of Galindo-Prieto, Eriksson and Trygg (2014): the unit predictive loadings, each
  // weighted by its share of the modelled X plus its share of the modelled y.
  Vector loading_shares() const {
    const Vector of_x = loadings_.colwise().squaredNorm(), of_y = explained_y();
    Vector sums = Vector::Zero(loadings_.rows());
    for (Index k = 0; k < count_; ++k) {
      sums += (of_x[first_ + k] / of_x.sum() + of_y[k] / of_y.sum()) / of_x[first_ + k] *
              loadings_.col(first_ + k).cwiseAbs2();
    }
    return sums;
  }

  // The roots of the sums, scaled so that their squares average 1 over the variables that vary.
  Vector as_vip(Vector sums) const {
    sums.array() *= (lane_.columns().squares.array() > 0).cast<double>();
    const auto varying = static_cast<double>((lane_.columns().squares.array() > 0).count());
    return sums.sum() > 0 ? Vector((sums * (varying / sums.sum())).cwiseSqrt())
                          : Vector::Constant(sums.size(), kNaN);
  }

  void write_kernel() {
    const Table& table = lane_.config().source.x.table;
    Matrix weights = Matrix::Zero(table.rows, count_), loadings = weights;
    for (Index k = 0; k < count_; ++k) {
      lane_.scatter(rotations_.col(k).data(), weights.col(k).data());
      lane_.scatter(loadings_.col(k).data(), loadings.col(k).data());
    }
    write_regression(weights);
    const Matrix used = weights(lane_.fold().x_rows, Eigen::seqN(0, count_)) * normalisation_;
    Array<double>& rows = state_["kernel_rows"] = large_array({lane_.fold().n_train, table.cols});
    load_rows({table, lane_.columns().mean.data(), lane_.columns().factor.data()},
              lane_.fold().x_rows, 0, table.cols, rows.values.data(), table.cols);
    put_parts("loadings", loadings, normalisation_);
    put("gamma", Vector::Constant(1, kernel_gamma(*lane_.config().kernel,
                                                  lane_.columns().total_variance, table.cols)));
    put("kernel_weights", used);
    put("kernel_offsets", used.transpose() * lane_.kernel_means());
    Matrix own;
    if (has_scores()) return put_parts("scores", known_scores(own), normalisation_);
    put("x_scores", pls_scores(model_, view(state_), table, team_));
  }

  // The lane has no scores for rows without weight, and none at all if it holds only moments.
  bool has_scores() const { return lane_.response().rows() == lane_.config().source.x.table.rows; }

  // The orthonormal scores, in `room` if weights must be taken out of them.
  Eigen::Ref<const Matrix> known_scores(Matrix& room) const {
    const auto scores = found_.scores.topLeftCorner(lane_.fold().n_train, found_.count);
    if (lane_.fold().weights.size() == 0) return scores;
    room = large_matrix(scores.rows(), scores.cols());
    room.noalias() = lane_.fold().weights.cwiseSqrt().cwiseInverse().asDiagonal() * scores;
    return room;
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
    const std::vector<Index>& shape = lane_.config().source.x.shape;
    for (std::size_t j = 0; std::get<Ncpls>(model_.method).multilinear && j < shape.size(); ++j) {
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
  const Algorithm algorithm_;
  const AlgorithmTraits traits_;
  const Components& found_;
  Lane lane_;
  const Matrix& loadings_;
  State& state_;
  Team& team_;
  Index first_, count_;
  ScoreRegression regression_;
  Eigen::Ref<const Matrix> rotations_;
  Matrix normalisation_, inverse_;
};

struct FinalFit : LaneResult {
  FinalFit(Lane lane, Index wanted) : found(lane, wanted) {}
  Components found;
};

Task fit_lane(const SharedRun& run, Lane lane, std::unique_ptr<LaneResult>& result) {
  result = std::make_unique<FinalFit>(lane, run.orthogonal_counts[0] + run.components);
  FinalFit& fit = static_cast<FinalFit&>(*result);
  const Done done = [](const Components&) {};
  co_await find_components(run, fit.found, done);
  Components& found = fit.found;
  const Index known = found.known_loadings;
  found.loadings.conservativeResize(Eigen::NoChange, found.count);
  if (lane.lost_precision() || found.count == known) co_return;
  co_await lane.adjoint(found.scores.col(known).data(), found.loadings.col(known).data(),
                        found.count - known);
}

}  // namespace

State fit_pls(const Dataset& data, const Model& model, Team& team) {
  const Draw draw{std::make_shared<Plan>(whole_plan(data.rows))};
  const Job job{&draw, &draw.plan->splits[0]};
  const Source source{data, *data.predictors};
  const Workload workload{*draw.plan, team};
  const Index only = 0;
  SharedLanes lanes(source, {&model, 1}, {&only, 1}, workload, true);
  State state;
  const LaneCallbacks callbacks{
      [&](Lane lane, auto& result) { return fit_lane(lanes.runs[0], lane, result); },
      [&](Index, Lane lane, LaneResult* result) {
        require((lane.fold().class_totals.array() > 0).count() != 1,
                "Only one class has any weight, and a classifier needs at least two.");
        const FinalFit& fit = static_cast<FinalFit&>(*result);
        Writer(model, fit.found, state, team).write();
      }};
  FinishedFits finished;
  lanes.run({&job, 1}, callbacks, finished, team);
  return state;
}

}  // namespace latentcv
