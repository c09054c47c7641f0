#include "operators/bins.hpp"
#include "operators/operator.hpp"
#include "operators/scaling.hpp"

namespace latentcv {
namespace {

// Variable vectors are plain. If the view keeps, a sample vector ends with the variable vector that
// it is the image of. If the lane `returns`, Z' times the sample vector follows that.
class RawLane final : public RowLane {
 public:
  RawLane(const View& view, const Job& job, Index cols, bool returns)
      : RowLane(view, view.source.fold(view.model, job)), job(job), returns(returns) {
    variables = {cols, cols};
    samples = {fold.size() + (view.keeps + returns) * cols, fold.n_train};
  }

  const Job& job;
  const bool returns;
  /// By row of X, once a lane that `returns` has needed them.
  Vector row_weights;

  void scale(Scaled scaled) {
    energy = scaled.energy;
    columns = std::move(scaled.columns);
  }

  /// Without `scale`, every factor is 1.
  void apply_factors(const double* in, double* out) const {
    const ConstVectorMap values(in, variables.span);
    VectorMap target(out, variables.span);
    columns.factor.size() ? target = values.cwiseProduct(columns.factor) : target = values;
  }

  // A loading that rides along loses the digits that its score does in being orthogonalised.
  bool resolves(const double* weight, double squared_norm) override {
    doubted |= returns && !(squared_norm > 1e-2 * kResolution * energy);
    return !doubted && Lane::resolves(weight, squared_norm);
  }

 private:
  bool serve() override {
    if (!returns || request.product != Product::adjoint) return false;
    for (Index k = 0; k < request.count; ++k)
      std::copy_n(input(k) + samples.length - variables.span, variables.span, output(k));
    return true;
  }
};

using Orders = std::span<const Order<RawLane>>;

template <class Use>
void for_each_order(Orders orders, Index length, Team& team, const Use& use) {
  team.parallel_for(
      std::ssize(orders), [&](Index k) { use(*orders[k].lane, orders[k].index, k); },
      1e-9 * length * std::ssize(orders));
}

void finish_forward(RawLane& lane, Index index, const double* product) {
  lane.gather(product, lane.output(index));
  if (lane.view.keeps)
    std::copy_n(lane.input(index), lane.variables.span, lane.output(index) + lane.fold.size());
}

void to_samples(Orders orders, const TableProducts& x, Team& team) {
  const Table& table = x.x().table;
  Matrix variables = large_matrix(skewed(table.cols), std::ssize(orders));
  for_each_order(orders, table.cols, team, [&](RawLane& lane, Index index, Index k) {
    lane.apply_factors(lane.input(index), &variables(0, k));
  });
  const Matrix samples = x.times(variables, team);
  for_each_order(orders, table.rows, team, [&](RawLane& lane, Index index, Index k) {
    finish_forward(lane, index, &samples(0, k));
  });
}

void to_variables(Orders orders, const TableProducts& x, Team& team) {
  const Table& table = x.x().table;
  Matrix samples = large_matrix(skewed(table.rows), std::ssize(orders));
  for_each_order(orders, table.rows, team, [&](RawLane& lane, Index index, Index k) {
    samples.col(k).setZero();
    lane.scatter(lane.input(index), &samples(0, k));
  });
  std::vector<Job> jobs;
  for (const auto& order : orders) jobs.push_back(order.lane->job);
  const bool skips = jobs.size() > 2 && jobs.back().split->inner >= 0 && table.cols >= 100;
  const Matrix variables =
      skips ? x.transposed_times(samples, team, find_supports(orders[0].lane->view, jobs))
            : x.transposed_times(samples, team);
  for_each_order(orders, table.cols, team, [&](RawLane& lane, Index index, Index k) {
    lane.apply_factors(&variables(0, k), lane.output(index));
  });
}

// A single fit waits on memory, so each row makes its score and its share of the loading in one
// visit.
void there_and_back(RawLane& lane, const TableProducts& x, Team& team) {
  const Index p = lane.variables.span;
  Vector variables(p);
  Vector& weights = lane.row_weights;
  if (weights.size() == 0) {
    weights.setZero(x.x().table.rows);
    for (Index i = 0; i < lane.fold.n_train; ++i)
      weights[lane.fold.x_rows[i]] = lane.fold.weight(i);
  }
  for (Index index = 0; index < lane.request.count; ++index) {
    lane.apply_factors(lane.input(index), variables.data());
    auto [there, back] = x.there_and_back(variables, weights, team);
    finish_forward(lane, index, there.data());
    if (lane.view.centred()) back -= there.dot(weights) * lane.columns.offset;
    lane.apply_factors(back.data(), lane.output(index) + lane.samples.length - p);
  }
}

class RawOperator final : public Operator {
 public:
  RawOperator(const View& view, RawForm form, Index block, LaneCost cost)
      : view_(view),
        factored_(form == RawForm::factor),
        returns_(form == RawForm::one_pass),
        block_(block),
        cost_(cost) {}

  void run(std::span<const Job> jobs, const Work& work, Team& team) override {
    const Predictors& x = factored_ ? view_.source.x.factor(view_.centred(), team) : view_.source.x;
    if (block_ > 1 && !shared_) prepare(x, team);
    for_blocks(std::ssize(jobs), block_, cost_, team, [&](Index first, Index size) {
      Block<RawLane> block(size, team, cost_.own_seconds, [&](Index i) {
        return std::make_unique<RawLane>(view_, jobs[first + i], x.table.cols, returns_);
      });
      std::optional<TableProducts> own;
      if (block_ == 1) {
        Vector shift;
        block.lanes[0]->scale(scale_fold(view_, block.lanes[0]->fold, x.table, shift, team));
        own.emplace(x.table, view_.centred() ? shift : x.shift(false), true, team);
      } else {
        scale(block, jobs.subspan(first, size), team);
      }
      block.advance(work, [&](std::span<RawLane* const> waiting) {
        serve(waiting, own ? *own : *shared_, team);
      });
      block.finish(work, [&](Index i) { return first + i; });
    });
  }

 private:
  void prepare(const Predictors& x, Team& team) {
    view_.source.x.shift(true);
    if (view_.scaled() && !view_.centred())
      about_typical_.emplace(x.table, x.shift(true), false, team);
    if (!view_.scaled()) {
      const Vector ones = Vector::Ones(x.table.cols);
      row_squares_ = squared_residuals({x.table, x.shift(view_.centred()).data(), ones.data()},
                                       Matrix(x.table.rows, 0), Matrix(x.table.cols, 0), team);
    }
    shared_.emplace(x.table, x.shift(view_.centred()), false, team);
  }

  void scale(Block<RawLane>& block, std::span<const Job> jobs, Team& team) const {
    std::vector<const Fold*> folds;
    for (const auto& lane : block.lanes) folds.push_back(&lane->fold);
    if (view_.scaled()) {
      return scale_folds(
          view_, jobs, folds, about_typical_ ? *about_typical_ : *shared_, team,
          [&](Index i, Scaled scaled) {
            block.lanes[i]->doubted = scaled.shifted_energy > 1e4 * scaled.energy;
            block.lanes[i]->scale({{{}, std::move(scaled.columns.factor), {}}, scaled.energy});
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
            lane.energy += lane.fold.weight(i) * row_squares_[rows[i]];
          if (!view_.centred()) return;
          lane.doubted =
              far_from_shift(x, lane.fold) || near_rounding(view_, lane.fold, lane.energy);
        },
        3e-9 * x.table.cols * std::ssize(folds));
  }

  void serve(std::span<RawLane* const> waiting, const TableProducts& x, Team& team) const {
    const Lane::Request& request = waiting[0]->request;
    if (waiting[0]->returns && request.product == Lane::Product::forward && request.goes_back)
      return there_and_back(*waiting[0], x, team);
    const Index longest = std::max(x.x().table.rows, x.x().table.cols);
    const Index most = std::max({static_cast<Index>(kBudget / 16 / longest), block_, kPacket});
    for (const bool forward : {true, false}) {
      std::vector<RawLane*> lanes;
      for (RawLane* lane : waiting) {
        if ((lane->request.product == Lane::Product::forward) == forward) lanes.push_back(lane);
      }
      for_orders<RawLane>(lanes, most, [&](Orders orders) {
        (forward ? to_samples : to_variables)(orders, x, team);
      });
    }
  }

  const View& view_;
  bool factored_, returns_;
  Index block_;
  LaneCost cost_;
  std::optional<TableProducts> shared_, about_typical_;
  Vector row_squares_;
};

}  // namespace

std::unique_ptr<Operator> raw_operator(const View& view, Index block, LaneCost cost, RawForm form) {
  return std::make_unique<RawOperator>(view, form, block, cost);
}

}  // namespace latentcv
