#include "operators/operator.hpp"
#include "operators/scaling.hpp"

namespace latentcv {
namespace {

// Variable vectors are plain. If the view keeps, a sample vector ends with the variable vector that
// it is the image of.
class RawLane final : public RowLane {
 public:
  RawLane(const View& view, Fold given, Index cols) : RowLane(view, std::move(given)) {
    variables = {cols, cols};
    samples = {fold.size() + (view.keeps ? cols : 0), fold.n_train};
  }

  void scale(Scaled scaled) {
    energy = scaled.energy;
    columns = std::move(scaled.columns);
    if (!view.keeps) columns.mean = columns.squares = Vector();
  }

 private:
  bool serve() override { return false; }
};

class RawOperator final : public Operator {
 public:
  RawOperator(const View& view, bool factored, Index block, LaneCost cost)
      : view_(view), factored_(factored), block_(block), cost_(cost) {}

  void run(std::span<const Job> jobs, const Work& work, Team& team) override {
    const Predictors& x = factored_ ? view_.source.x.factor(view_.centred(), team) : view_.source.x;
    for_blocks(std::ssize(jobs), block_, cost_, team, [&](Index first, Index size) {
      Block<RawLane> block(size, team, cost_.own_seconds, [&](Index i) {
        return std::make_unique<RawLane>(view_, view_.source.fold(view_.model, jobs[first + i]),
                                         x.table.cols);
      });
      const Vector shift = scale(block, x, team);
      block.advance(work, [&](std::span<RawLane* const> waiting) {
        serve(waiting, {x.table, shift.data()}, team);
      });
      block.finish(work, [&](Index i) { return first + i; });
    });
  }

 private:
  // Returns the shift of the products.
  Vector scale(Block<RawLane>& block, const Predictors& x, Team& team) const {
    Vector shift;
    if (block_ == 1) {
      block.lanes[0]->scale(scale_fold(view_, block.lanes[0]->fold, x.table, shift, team));
    } else {
      std::vector<const Fold*> folds;
      for (const auto& lane : block.lanes) folds.push_back(&lane->fold);
      shift = x.shift(true);
      scale_folds(view_, folds, {x.table, shift.data()}, false, team, [&](Index i, Scaled scaled) {
        RawLane& lane = *block.lanes[i];
        lane.doubted = scaled.shifted_energy > 1e4 * scaled.energy ||
                       (factored_ && near_rounding(view_, lane.fold, scaled.energy));
        lane.scale(std::move(scaled));
      });
    }
    if (!view_.centred()) shift.setZero();
    return shift;
  }

  void serve(std::span<RawLane* const> waiting, const Shifted& x, Team& team) const {
    const Index longest = std::max(x.table.rows, x.table.cols);
    const Index most =
        std::clamp<Index>(static_cast<Index>(kBudget / 16 / longest) / kStrip * kStrip,
                          std::max(block_, kPacket), 1 << 20);
    const bool lone = block_ == 1 && waiting[0]->request.count <= 2;
    for (const bool forward : {true, false}) {
      std::vector<RawLane*> lanes;
      for (RawLane* lane : waiting) {
        if ((lane->request.product == Lane::Product::forward) == forward) lanes.push_back(lane);
      }
      for_orders<RawLane>(lanes, lone ? 1 : most, [&](auto orders) {
        forward ? to_samples(orders, x, lone, team) : to_variables(orders, x, lone, team);
      });
    }
  }

  static void to_samples(std::span<const Order<RawLane>> orders, const Shifted& x, bool lone,
                         Team& team) {
    const Index count = std::ssize(orders), p = x.table.cols;
    Slots variables(count, p, lone);
    for_slots(variables, team, [&](Index slot) {
      const auto [lane, index] = orders[slot];
      variables.map(slot) =
          ConstVectorMap(lane->input(index), p).cwiseProduct(lane->columns.factor);
    });
    Slots samples = times(x, variables, team);
    for_slots(samples, team, [&](Index slot) {
      const auto [lane, index] = orders[slot];
      lane->gather(samples.vector(slot), samples.stride(), lane->output(index));
      if (lane->view.keeps)
        std::copy_n(lane->input(index), p, lane->output(index) + lane->fold.size());
    });
  }

  static void to_variables(std::span<const Order<RawLane>> orders, const Shifted& x, bool lone,
                           Team& team) {
    Slots samples(std::ssize(orders), x.table.rows, lone);
    for_slots(samples, team, [&](Index slot) {
      const auto [lane, index] = orders[slot];
      lane->scatter(lane->input(index), samples.vector(slot), samples.stride());
    });
    Slots variables = transposed_times(x, samples, team);
    for_slots(variables, team, [&](Index slot) {
      const auto [lane, index] = orders[slot];
      VectorMap(lane->output(index), x.table.cols) =
          variables.map(slot).cwiseProduct(lane->columns.factor);
    });
  }

  const View& view_;
  bool factored_;
  Index block_;
  LaneCost cost_;
};

}  // namespace

std::unique_ptr<Operator> raw_operator(const View& view, Index block, LaneCost cost) {
  return std::make_unique<RawOperator>(view, false, block, cost);
}

std::unique_ptr<Operator> factor_operator(const View& view, Index block, LaneCost cost) {
  return std::make_unique<RawOperator>(view, true, std::max<Index>(block, 2), cost);
}

}  // namespace latentcv
