#include "operators/kernel_lane.hpp"
#include "operators/operator.hpp"
#include "operators/scaling.hpp"

namespace latentcv {
namespace {

class PanelOperator final : public Operator {
 public:
  PanelOperator(const View& view, Index block, LaneCost cost)
      : view_(view), block_(block), cost_(cost) {}

  void run(std::span<const Job> jobs, const Work& work, Team& team) override {
    const Predictors& x = view_.source.x;
    const Shifted about_typical{x.table, x.shift(true).data()},
        shifted{x.table, x.shift(view_.centred()).data()};
    for_blocks(std::ssize(jobs), block_, cost_, team, [&](Index first, Index size) {
      Block<KernelLane> block(size, team, cost_.own_seconds, [&](Index i) {
        return std::make_unique<KernelLane>(view_, view_.source.fold(view_.model, jobs[first + i]));
      });
      std::vector<const Fold*> folds;
      for (const auto& lane : block.lanes) folds.push_back(&lane->fold);
      Slots scales(size, x.table.cols);
      scale_folds(view_, folds, about_typical, false, team, [&](Index i, Scaled scaled) {
        scales.map(i) = scaled.columns.factor.cwiseAbs2();
        block.lanes[i]->set_trace(scaled.shifted_energy);
      });
      block.advance(work,
                    [&](std::span<KernelLane* const>) { serve(block, shifted, scales, team); });
      block.finish(work, [&](Index i) { return first + i; });
    });
  }

 private:
  // Each lane keeps the slot of its scales, so a request for several vectors takes several rounds.
  static void serve(Block<KernelLane>& block, const Shifted& x, const Slots& scales, Team& team) {
    for (Index round = 0;; ++round) {
      const auto asks = [&](const auto& lane) {
        return lane->paused && round < lane->request.count;
      };
      if (std::ranges::none_of(block.lanes, asks)) return;
      Slots in(scales.count(), x.table.rows);
      for_slots(in, team, [&](Index slot) {
        const auto& lane = block.lanes[slot];
        if (asks(lane)) lane->scatter(lane->input(round), in.vector(slot), in.stride());
      });
      Slots out = scaled_square_times(x, scales, in, team);
      for_slots(out, team, [&](Index slot) {
        const auto& lane = block.lanes[slot];
        if (asks(lane)) lane->gather(out.vector(slot), out.stride(), lane->output(round));
      });
    }
  }

  const View& view_;
  Index block_;
  LaneCost cost_;
};

}  // namespace

std::unique_ptr<Operator> panel_operator(const View& view, Index block, LaneCost cost) {
  return std::make_unique<PanelOperator>(view, block, cost);
}

}  // namespace latentcv
