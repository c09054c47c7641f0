#include "operators/bins.hpp"
#include "operators/operator.hpp"
#include "operators/scaling.hpp"

namespace latentcv {
namespace {

// Variable vectors are plain. If the view keeps, a sample vector ends with the variable vector that
// it is the image of. If the lane `fused`, Z' times the sample vector follows that.
class RawLane final : public RowLane {
 public:
  RawLane(const LaneConfig& config, const Job& job, Index cols, bool fused)
      : RowLane(config, config.source.fold(config.model, job)), job(job), fused(fused) {
    variables = {cols, cols};
    samples = {fold.size() + (config.for_final_model + fused) * cols, fold.n_train};
  }

  const Job& job;
  const bool fused;
  /// By row of X, once a lane that `fused` has needed them.
  Vector row_weights;

  void scale(Scaled scaled) {
    z_squared_norm = scaled.z_squared_norm;
    columns = std::move(scaled.columns);
  }

  /// Without `scale`, every factor is 1.
  void apply_factors(const double* in, double* out) const {
    const ConstVectorMap values(in, variables.dot_length);
    VectorMap target(out, variables.dot_length);
    columns.factor.size() ? target = values.cwiseProduct(columns.factor) : target = values;
  }

  // A loading that rides along loses the digits that its score does in being orthogonalised.
  bool score_above_noise(const double* weight, double squared_norm) override {
    lost_precision |= fused && !(squared_norm > 1e-2 * kResolution * z_squared_norm);
    return !lost_precision && Lane::score_above_noise(weight, squared_norm);
  }

 private:
  bool serve() override {
    if (!fused || request.product != Product::adjoint) return false;
    for (Index k = 0; k < request.count; ++k)
      std::copy_n(input(k) + samples.length - variables.dot_length, variables.dot_length,
                  output(k));
    return true;
  }
};

using RequestedVectors = std::span<const RequestedVector<RawLane>>;

template <class Use>
void for_each_vector(RequestedVectors requested, Index length, Team& team, const Use& use) {
  team.parallel_for(
      std::ssize(requested), [&](Index k) { use(*requested[k].lane, requested[k].index, k); },
      1e-9 * length * std::ssize(requested));
}

void finish_forward(RawLane& lane, Index index, const double* product) {
  lane.gather(product, lane.output(index));
  if (lane.config.for_final_model)
    std::copy_n(lane.input(index), lane.variables.dot_length,
                lane.output(index) + lane.fold.size());
}

void to_samples(RequestedVectors requested, const TableProducts& x, Team& team) {
  const Table& table = x.x().table;
  Matrix variables = large_matrix(padded_stride(table.cols), std::ssize(requested));
  for_each_vector(requested, table.cols, team, [&](RawLane& lane, Index index, Index k) {
    lane.apply_factors(lane.input(index), &variables(0, k));
  });
  const Matrix samples = x.times(variables, team);
  for_each_vector(requested, table.rows, team, [&](RawLane& lane, Index index, Index k) {
    finish_forward(lane, index, &samples(0, k));
  });
}

void to_variables(RequestedVectors requested, const TableProducts& x, Team& team) {
  const Table& table = x.x().table;
  Matrix samples = large_matrix(padded_stride(table.rows), std::ssize(requested));
  for_each_vector(requested, table.rows, team, [&](RawLane& lane, Index index, Index k) {
    samples.col(k).setZero();
    lane.scatter(lane.input(index), &samples(0, k));
  });
  std::vector<Job> jobs;
  for (const auto& vector : requested) jobs.push_back(vector.lane->job);
  const bool skips = jobs.size() > 2 && jobs.back().split->inner >= 0 && table.cols >= 100;
  const Matrix variables =
      skips ? x.transposed_times(samples, team, find_supports(requested[0].lane->config, jobs))
            : x.transposed_times(samples, team);
  for_each_vector(requested, table.cols, team, [&](RawLane& lane, Index index, Index k) {
    lane.apply_factors(&variables(0, k), lane.output(index));
  });
}

// A single fit waits on memory, so each row makes its score and its share of the loading in one
// visit.
void fused_normal_product(RawLane& lane, const TableProducts& x, Team& team) {
  const Index p = lane.variables.dot_length;
  Vector variables(p);
  Vector& weights = lane.row_weights;
  if (weights.size() == 0) {
    weights.setZero(x.x().table.rows);
    for (Index i = 0; i < lane.fold.n_train; ++i)
      weights[lane.fold.x_rows[i]] = lane.fold.weight(i);
  }
  for (Index index = 0; index < lane.request.count; ++index) {
    lane.apply_factors(lane.input(index), variables.data());
    auto [scores, loadings] = x.fused_normal_product(variables, weights, team);
    finish_forward(lane, index, scores.data());
    if (lane.config.centred()) loadings -= scores.dot(weights) * lane.columns.offset;
    lane.apply_factors(loadings.data(), lane.output(index) + lane.samples.length - p);
  }
}

class RawOperator final : public Operator {
 public:
  RawOperator(const LaneConfig& config, RawForm form, Index block, LaneCost cost)
      : config_(config),
        factored_(form == RawForm::factor),
        fused_(form == RawForm::one_pass),
        block_(block),
        cost_(cost) {}

  void run(std::span<const Job> jobs, const LaneCallbacks& callbacks, Team& team) override {
    const Predictors& x =
        factored_ ? config_.source.x.factor(config_.centred(), team) : config_.source.x;
    if (block_ > 1 && !shared_) prepare(x, team);
    for_blocks(std::ssize(jobs), block_, cost_, team, [&](Index first, Index size) {
      Block<RawLane> block(size, team, cost_.own_seconds, [&](Index i) {
        return std::make_unique<RawLane>(config_, jobs[first + i], x.table.cols, fused_);
      });
      std::optional<TableProducts> own;
      if (block_ == 1) {
        Vector shift;
        block.lanes[0]->scale(scale_fold(config_, block.lanes[0]->fold, x.table, shift, team));
        own.emplace(x.table, config_.centred() ? shift : x.shift(false), true, team);
      } else {
        scale(block, jobs.subspan(first, size), team);
      }
      block.advance(callbacks, [&](std::span<RawLane* const> waiting) {
        serve(waiting, own ? *own : *shared_, team);
      });
      block.finish(callbacks, [&](Index i) { return first + i; });
    });
  }

 private:
  void prepare(const Predictors& x, Team& team) {
    config_.source.x.shift(true);
    if (config_.scaled() && !config_.centred())
      about_typical_.emplace(x.table, x.shift(true), false, team);
    if (!config_.scaled()) {
      const Vector ones = Vector::Ones(x.table.cols);
      row_squares_ = squared_residuals({x.table, x.shift(config_.centred()).data(), ones.data()},
                                       Matrix(x.table.rows, 0), Matrix(x.table.cols, 0), team);
    }
    shared_.emplace(x.table, x.shift(config_.centred()), false, team);
  }

  void scale(Block<RawLane>& block, std::span<const Job> jobs, Team& team) const {
    std::vector<const Fold*> folds;
    for (const auto& lane : block.lanes) folds.push_back(&lane->fold);
    if (config_.scaled()) {
      return scale_folds(config_, jobs, folds, about_typical_ ? *about_typical_ : *shared_, team,
                         [&](Index i, Scaled scaled) {
                           block.lanes[i]->lost_precision =
                               scaled.shifted_squared_norm > 1e4 * scaled.z_squared_norm;
                           block.lanes[i]->scale(
                               {{{}, std::move(scaled.columns.factor), {}}, scaled.z_squared_norm});
                         });
    }
    // Without scales no pass over the columns is needed. The rows' distances from the shift bound
    // Z's norm, and closely if a few of the fold's own rows show that the shift lies among them.
    const Shifted x = shared_->x();
    team.parallel_for(
        std::ssize(folds),
        [&](Index k) {
          RawLane& lane = *block.lanes[k];
          const Rows rows = lane.fold.x_train();
          for (Index i = 0; i < std::ssize(rows); ++i)
            lane.z_squared_norm += lane.fold.weight(i) * row_squares_[rows[i]];
          if (!config_.centred()) return;
          lane.lost_precision = far_from_shift(x, lane.fold) ||
                                near_rounding(config_, lane.fold, lane.z_squared_norm);
        },
        3e-9 * x.table.cols * std::ssize(folds));
  }

  void serve(std::span<RawLane* const> waiting, const TableProducts& x, Team& team) const {
    const Lane::Request& request = waiting[0]->request;
    if (waiting[0]->fused && request.product == Lane::Product::forward && request.adjoint_follows)
      return fused_normal_product(*waiting[0], x, team);
    const Index longest = std::max(x.x().table.rows, x.x().table.cols);
    const Index most = std::max({static_cast<Index>(kBudget / 16 / longest), block_, kPacket});
    for (const bool forward : {true, false}) {
      std::vector<RawLane*> lanes;
      for (RawLane* lane : waiting) {
        if ((lane->request.product == Lane::Product::forward) == forward) lanes.push_back(lane);
      }
      for_requested_vectors<RawLane>(lanes, most, [&](RequestedVectors requested) {
        (forward ? to_samples : to_variables)(requested, x, team);
      });
    }
  }

  const LaneConfig& config_;
  bool factored_, fused_;
  Index block_;
  LaneCost cost_;
  std::optional<TableProducts> shared_, about_typical_;
  Vector row_squares_;
};

}  // namespace

std::unique_ptr<Operator> raw_operator(const LaneConfig& config, Index block, LaneCost cost,
                                       RawForm form) {
  return std::make_unique<RawOperator>(config, form, block, cost);
}

}  // namespace latentcv
