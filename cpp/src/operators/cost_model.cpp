#include "operators/cost_model.hpp"

#include "support/buckets.hpp"

namespace latentcv {

RunSize::RunSize(const LaneConfig& config, const ProductCounts& counts, const Workload& workload,
                 bool merges_twins)
    : config(config), counts(counts), workload(workload), one_set(config.source.one_set) {
  const Table& table = config.source.x.table;
  const Plan& plan = workload.plan;
  n = static_cast<double>(table.rows);
  p = static_cast<double>(table.cols);
  // A third of X's size on top of the budget, of which permutations need a part for their scores.
  allowance =
      (workload.draws > 1 ? 2 : 2.5) * kBudget + n * p * (table.single_precision ? 4 : 8) / 3;
  if (one_set) {
    splits = 1;
    lanes = static_cast<double>(config.source.one_set->draws);
    train = static_cast<double>(config.source.one_set->n_train);
    test = static_cast<double>(config.source.one_set->n_test);
  } else {
    splits = static_cast<double>(merges_twins ? plan.training_sets() : std::ssize(plan.splits));
    lanes = splits * workload.draws;
    const bool tests_twin = merges_twins && plan.has_twins();
    const Split& typical = plan.splits.back();
    const Codes& labels = plan.partitions[typical.partition];
    const Code tested = typical.fold, twin = tests_twin ? kOuterTest : tested;
    Code n_train = 0, n_test = 0;
    for (Code label : labels) {
      n_train += trains(label, tested);
      n_test += (label == tested) | (label == twin);
    }
    train = static_cast<double>(n_train);
    test = static_cast<double>(n_test);
    folds = static_cast<double>(count_codes(labels));
  }
  width = static_cast<double>(config.y_basis.width + config.extras);
  components = std::min({1.0 * config.components, train, config.has_kernel() ? n : p});
  const double reached = components / config.components;
  adjoints = width + (counts.adjoints - width) * reached;
  forwards = counts.forwards * reached + counts.listed;
  squares = adjoints + (config.direct_kernel ? forwards : 0);
}

double RunSize::model_seconds(double variables, double samples, bool by_columns) const {
  // A lane with rows lists them and gathers its response.
  const double listing =
      samples == train ? 2 * kRates.step * n + 3 * kRates.copy * train * width : 0;
  // Each component orthogonalises a score, correlates it with F, and deflates S.
  const double per_component =
      samples * (2 * components + 10 + 2 * width) + variables * (6 + 4 * width);
  // S'S is formed about twice, and searched for each direction.
  const double side = by_columns ? std::min(width, variables) : width;
  const double per_direction =
      width > 1 ? side * (variables * width / components + 6 * side * std::min(side, 30.0)) : 0;
  return 20 * kRates.call + listing +
         kRates.short_flop * (components * per_component + counts.directions * per_direction);
}

Index RunSize::block_lanes(double bytes) const {
  constexpr double kShareForLanes = 0.6;
  const auto fitting =
      static_cast<Index>(std::min(10.0 * kStrip, allowance * kShareForLanes / bytes));
  return fitting >= kStrip ? fitting / kStrip * kStrip : fitting / kPacket * kPacket;
}

double RunSize::seconds_per_value(Index block, double flops) const {
  // A small X is packed once for all blocks, and a large one is copied again for each product.
  constexpr double kMostPacked = 2e6;
  const double used = std::min(static_cast<double>(block), lanes);
  const double loading = n * p < kMostPacked
                             ? 0.6 * kRates.stream + 0.15 * kRates.copy * used / lanes
                             : 1.3 * kRates.copy;
  return flops * (kRates.flop + loading / 2 / used);
}

double RunSize::gram_seconds(double rows) const {
  const bool cached = rows <= kCachedSide;
  return rows * p * (rows * kRates.flop * (cached ? 1.1 : 1.3) + 1.5 * kRates.copy) +
         (cached ? 2 : 8) * kRates.copy * rows * rows;
}

double RunSize::kernel_seconds(double entries) const {
  return config.has_kernel() ? kRates.kernel_entry * entries : 0;
}

double retry_seconds(const RunSize& size) {
  if (size.config.has_kernel()) return 0;
  // On spectra, about every second fit of many components runs out of digits. That outweighs the
  // little that squaring can gain for a single fit.
  if (size.one_set && size.lanes == 1 && size.components > 10)
    return unbatched_raw_offer(size).seconds / 2;
  // So does about one in eight of those that take most of the directions of a tall X.
  const bool exhausts = size.p < 0.7 * size.train && size.components > 0.4 * size.p;
  return exhausts ? unbatched_raw_offer(size).seconds / 8 : 0;
}

bool can_square(const LaneConfig& config, const ProductCounts& counts) {
  // A final linear model needs its weights by column.
  return !counts.needs_columns && !counts.needs_rows &&
         (config.has_kernel() || !config.for_final_model);
}

bool can_share_matrix(const LaneConfig& config) {
  return !config.for_final_model && !config.scaled() &&
         !(config.has_kernel(Kernel::poly) && config.centred());
}

bool draws_share_matrices(const LaneConfig& config, const Workload& workload) {
  return config.source.shared_by_draws(workload) && !config.weighted();
}

}  // namespace latentcv
