// The `panel` operator: K = X diag(scales) X' for scaled lanes, a panel of columns at a time.
#include "operators/bins.hpp"
#include "operators/cost_model.hpp"
#include "operators/kernel_lane.hpp"
#include "operators/scaling.hpp"

namespace latentcv {
namespace {

class PanelOperator final : public Operator {
 public:
  PanelOperator(const LaneConfig& config, Index block, LaneCost cost)
      : config_(config), block_(block), cost_(cost) {}

  void run(std::span<const Job> jobs, const LaneCallbacks& callbacks, Team& team) override {
    const Predictors& x = config_.source.x;
    if (!about_typical_) about_typical_.emplace(x.table, x.shift(true), false, team);
    if (!config_.centred() && !uncentred_) uncentred_.emplace(x.table, x.shift(false), false, team);
    for_blocks(std::ssize(jobs), block_, cost_, team, [&](Index first, Index size) {
      Block<KernelLane> block(size, team, cost_.own_seconds, [&](Index i) {
        return std::make_unique<KernelLane>(config_, config_.fold(jobs[first + i]));
      });
      std::vector<const Fold*> folds;
      for (const auto& lane : block.lanes) folds.push_back(&lane->fold);
      const Buffer storage(x.table.cols * size);
      Eigen::Map<Matrix> scales(storage.data(), x.table.cols, size);
      scale_folds(config_, jobs.subspan(first, size), folds, *about_typical_, team,
                  [&](Index i, Scaled scaled) {
                    scales.col(i) = scaled.columns.factor.cwiseAbs2();
                    block.lanes[i]->set_trace(scaled.shifted_squared_norm);
                  });
      const auto supports = find_supports(config_, jobs.subspan(first, size));
      block.advance(callbacks,
                    [&](std::span<KernelLane* const>) { serve(block, scales, supports, team); });
      block.finish(callbacks, [&](Index i) { return first + i; });
    });
  }

 private:
  // Each lane keeps the column of its scales, so a request for several vectors takes several
  // rounds.
  void serve(Block<KernelLane>& block, const Eigen::Ref<const Matrix>& scales,
             std::span<const TableProducts::Support> supports, Team& team) const {
    const TableProducts& x = config_.centred() ? *about_typical_ : *uncentred_;
    const Index n = config_.source.x.table.rows, count = scales.cols();
    for (Index round = 0;; ++round) {
      const auto asks = [&](const auto& lane) {
        return lane->paused && round < lane->request.count;
      };
      if (std::ranges::none_of(block.lanes, asks)) return;
      const auto for_askers = [&](const auto& use) {
        team.parallel_for(
            count,
            [&](Index k) {
              if (asks(block.lanes[k])) use(*block.lanes[k], k);
            },
            kRates.step * n * count);
      };
      Matrix in = Matrix::Zero(padded_stride(n), count);
      for_askers([&](KernelLane& lane, Index k) { lane.scatter(lane.input(round), &in(0, k)); });
      const Matrix out = x.scaled_square_times(scales, in, supports, team);
      for_askers([&](KernelLane& lane, Index k) { lane.gather(&out(0, k), lane.output(round)); });
    }
  }

  const LaneConfig& config_;
  Index block_;
  LaneCost cost_;
  std::optional<TableProducts> about_typical_, uncentred_;
};

}  // namespace

void offer_panel(const RunSize& size, Offers& offers) {
  const LaneConfig& config = size.config;
  if (!can_square(config, size.counts) || !config.scaled() || config.has_kernel()) return;
  // Each lane holds its scales, and while it finds them the sums of its columns.
  const double bytes = size.kernel_lane_bytes() + 26 * size.p;
  const Index lanes = std::max(kPacket, size.block_lanes(bytes));
  // Products skip the outer test rows, and the column sums cost a third of one.
  const double products = 0.95 * size.squares + 0.3;
  const LaneCost cost{
      size.kernel_lane_seconds(),
      products * size.n * size.p * size.seconds_per_value(lanes, 4) + 5 * kRates.step * size.p,
      bytes};
  offers.push_back({OperatorKind::panel, size.total_seconds(cost) + retry_seconds(size),
                    bytes * lanes + 512 * size.n, [&config, lanes, cost] {
                      return std::make_unique<PanelOperator>(config, lanes, cost);
                    }});
}

}  // namespace latentcv
