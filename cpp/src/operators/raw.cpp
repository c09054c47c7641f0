// The `raw` and `factor` operators: products with X itself, or with its triangular factor. Each
// lane's scales are applied to the vectors. Neither squares the condition number.
#include "data/column_copy.hpp"
#include "linalg/leading_eigenpair.hpp"
#include "operators/bins.hpp"
#include "operators/cost_model.hpp"
#include "operators/scaling.hpp"

namespace latentcv {
namespace {

enum class RawForm {
  plain,
  factor,  // L of X = L Q' in place of an X that is not scaled, for blocks of 2 or more lanes.
  listed,  // With a copy of X by columns, for products with a few of them.
  fused,   // Scores and loadings in one pass over contiguous rows, for blocks of 1.
};

// In the fused form, Z't follows the other entries of the sample vector t.
class RawLane final : public ColumnLane {
 public:
  RawLane(const LaneConfig& config, const Job& job, Index cols, bool fused)
      : ColumnLane(config, config.fold(job), cols), job(job), fused(fused) {
    if (fused) samples.length += cols;
  }

  const Job& job;
  const bool fused;
  /// The weight of each row of X, which the fused form sets on first use.
  Vector row_weights;
  /// Set in the listed form.
  const ColumnCopy* by_columns = nullptr;

  void scale(Scaled scaled) {
    z_squared_norm = scaled.z_squared_norm;
    columns = std::move(scaled.columns);
  }

  bool score_above_noise(const double* weight, double squared_norm) override {
    lost_precision |= fused && !(squared_norm > precision::kFusedResolution * z_squared_norm);
    return !lost_precision && OperatorLane::score_above_noise(weight, squared_norm);
  }

  bool forward_listed(Rows listed, const double* in, double* out) override {
    if (!by_columns) return false;
    all_rows_.resize(by_columns->length());
    by_columns->times(listed, factors(), in, all_rows_.data());
    gather(all_rows_.data(), out);
    return true;
  }

  bool adjoint_listed(Rows listed, const double* in, double* out) override {
    if (!by_columns) return false;
    scatter(in, all_rows_.setZero(by_columns->length()).data());
    by_columns->transposed_times(listed, factors(), all_rows_.data(), out);
    return true;
  }

 private:
  Vector all_rows_;

  const double* factors() const { return columns.factor.size() ? columns.factor.data() : nullptr; }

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
      kRates.step * length * std::ssize(requested));
}

void to_samples(RequestedVectors requested, const TableProducts& x, Team& team) {
  const Table& table = x.x().table;
  Matrix variables = large_matrix(padded_stride(table.cols), std::ssize(requested));
  for_each_vector(requested, table.cols, team, [&](RawLane& lane, Index index, Index k) {
    lane.apply_factors(lane.input(index), &variables(0, k));
  });
  const Matrix samples = x.times(variables, team);
  for_each_vector(requested, table.rows, team, [&](RawLane& lane, Index index, Index k) {
    lane.finish_forward(index, &samples(0, k));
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

void find_singular_pairs(std::span<RawLane* const> lanes, Team& team) {
  const std::vector<Index>& shape = lanes[0]->config.source.x.shape;
  std::vector<SingularTask> tasks;
  for (const RawLane* lane : lanes) tasks.push_back({lane->request.in, lane->request.pair});
  const Index count = std::ssize(tasks), step = team.threads() == 1 ? count : kPacket;
  team.parallel_for(
      ceil_div(count, step),
      [&](Index i) {
        leading_singular_pairs(
            shape[1], shape[0],
            std::span(tasks).subspan(i * step, std::min(step, count - i * step)));
      },
      4 * kRates.flop * count * shape[0] * shape[1] * std::min(shape[0], shape[1]));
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
    lane.finish_forward(index, scores.data());
    if (lane.config.centred()) loadings -= scores.dot(weights) * lane.columns.offset;
    lane.apply_factors(loadings.data(), lane.output(index) + lane.samples.length - p);
  }
}

// A block of 1 reads X in place about the lane's own centre.
class RawOperator final : public Operator {
 public:
  RawOperator(const LaneConfig& config, RawForm form, Index block, LaneCost cost)
      : config_(config),
        factored_(form == RawForm::factor),
        fused_(form == RawForm::fused),
        listed_(form == RawForm::listed),
        block_(block),
        cost_(cost) {}

  void run(std::span<const Job> jobs, const LaneCallbacks& callbacks, Team& team) override {
    const Predictors& x =
        factored_ ? config_.source.x.factor(config_.centred(), team) : config_.source.x;
    if (block_ > 1 && !shared_) prepare(x, team);
    const std::vector<Index>& shape = config_.source.x.shape;
    const bool finds_pairs = block_ >= kPacket && shape.size() == 2 &&
                             std::min(shape[0], shape[1]) <= kLargestSideBySide;
    for_blocks(
        std::ssize(jobs), most_lanes(x.table, team), cost_, team, [&](Index first, Index size) {
          Block<RawLane> block(size, team, cost_.own_seconds, [&](Index i) {
            auto lane = std::make_unique<RawLane>(config_, jobs[first + i], x.table.cols, fused_);
            if (listed_) lane->by_columns = &*by_columns_;
            lane->finds_singular_pairs = finds_pairs;
            return lane;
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
  // A wider block saves readings of X. If X is about as small as the cache, it is better to leave
  // room there for the lanes' own vectors. `for_blocks` sees to that for several threads.
  Index most_lanes(const Table& table, const Team& team) const {
    constexpr double kCache = 1e6, kSmallTable = 3e6;
    if (team.threads() > 1 || 8.0 * table.rows * table.cols > kSmallTable) return block_;
    return std::min(block_, kStrip * static_cast<Index>(1 + kCache / cost_.bytes / kStrip));
  }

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
    if (listed_) by_columns_.emplace(shared_->x(), team);
  }

  void scale(Block<RawLane>& block, std::span<const Job> jobs, Team& team) const {
    std::vector<const Fold*> folds;
    for (const auto& lane : block.lanes) folds.push_back(&lane->fold);
    if (config_.scaled()) {
      return scale_folds(config_, jobs, folds, about_typical_ ? *about_typical_ : *shared_, team,
                         [&](Index i, Scaled scaled) {
                           block.lanes[i]->lost_precision =
                               scaled.shifted_squared_norm >
                               precision::kMostCancellation * scaled.z_squared_norm;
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
        3 * kRates.step * x.table.cols * std::ssize(folds));
  }

  void serve(std::span<RawLane* const> waiting, const TableProducts& x, Team& team) const {
    const OperatorLane::Request& request = waiting[0]->request;
    if (waiting[0]->fused && request.product == OperatorLane::Product::forward &&
        request.adjoint_follows)
      return fused_normal_product(*waiting[0], x, team);
    const Index longest = std::max(x.x().table.rows, x.x().table.cols);
    const Index most = std::max({static_cast<Index>(kBudget / 16 / longest), block_, kPacket});
    std::vector<RawLane*> forwards, adjoints, pairs;
    for (RawLane* lane : waiting) {
      using enum OperatorLane::Product;
      const OperatorLane::Product product = lane->request.product;
      (product == forward ? forwards : product == singular_pair ? pairs : adjoints).push_back(lane);
    }
    for_requested_vectors<RawLane>(
        forwards, most, [&](RequestedVectors requested) { to_samples(requested, x, team); });
    for_requested_vectors<RawLane>(
        adjoints, most, [&](RequestedVectors requested) { to_variables(requested, x, team); });
    if (!pairs.empty()) find_singular_pairs(pairs, team);
  }

  const LaneConfig& config_;
  bool factored_, fused_, listed_;
  Index block_;
  LaneCost cost_;
  std::optional<TableProducts> shared_, about_typical_;
  std::optional<ColumnCopy> by_columns_;
  Vector row_squares_;
};

double lane_bytes(const RunSize& size, double cols) {
  const bool keeps_loadings = size.width > 1 || size.config.for_final_model;
  const double variable_vectors =
      2 * size.width + (size.config.scaled() ? 8 : 4) + (keeps_loadings ? size.components : 0);
  const double other_fits = size.counts.fits_at_once - 1;
  return 8 * (size.n * ((1 + other_fits) * size.components + size.width + 4) +
              cols * (variable_vectors + other_fits * (size.width + 1)));
}

// One lane at a time, whose products wait on memory.
Offer unbatched_offer(const RunSize& size, RawForm form) {
  const LaneConfig& config = size.config;
  const double values = size.n * size.p;
  const double line = config.source.x.table.col_stride == 1 ? size.p : size.n;
  const bool cached = values <= 3e6;
  // Starting a contiguous line costs as much as 20 of its values.
  const double stream = kRates.stream * (cached ? 0.9 : 1.7) * (1 + 20 / line);
  // The seconds per value of X for one product with several vectors: in place, or else by tiles.
  const auto together = [&](double vectors) {
    if (vectors <= 2) return vectors * stream;
    if (line >= 64 && vectors <= 24) return stream / 2 + 2.6 * kRates.flop * vectors;
    return kRates.copy + 2 * kRates.flop * padded(static_cast<Index>(vectors));
  };
  const double batched = size.forwards * size.counts.batched / std::max(size.counts.forwards, 1.0);
  double products = 0;
  if (form == RawForm::fused) {
    const double without_adjoint = config.is_ncpls ? batched : 0;
    products = (size.forwards - without_adjoint) * stream * (cached ? 1.65 : 1.2) +
               together(without_adjoint);
  } else {
    products = (size.adjoints - size.width + size.forwards - batched) * stream + together(batched) +
               (config.for_final_model ? together(size.components) : 0);
  }
  const double scaling = 1.3 * stream;
  const double per_vector = 4 * kRates.call + 4 * kRates.copy * (size.n + size.p);
  const LaneCost cost{size.model_seconds(size.p, size.train) + 10 * kRates.step * size.p,
                      values * (scaling + together(size.width) + products) +
                          (size.adjoints + size.forwards) * per_vector,
                      lane_bytes(size, size.p)};
  return {OperatorKind::raw, size.total_seconds(cost), cost.bytes,
          [&config, cost, form] { return std::make_unique<RawOperator>(config, form, 1, cost); }};
}

// A lane's cost in a block of `lanes`, on a table of `cols` columns.
LaneCost batched_cost(const RunSize& size, double cols, Index lanes) {
  const double products = size.adjoints + size.forwards + (size.config.scaled() ? 1 : 0);
  const double per_vector = size.n * cols * size.seconds_per_value(lanes, 2) +
                            3 * kRates.copy * (size.n + cols) + 1.2 * kRates.call;
  return {size.model_seconds(cols, size.train), products * per_vector, lane_bytes(size, cols)};
}

// Each lane does much between two shared products, so a block needs only enough of them to fill
// one.
Offer listed_offer(const RunSize& size) {
  const ProductCounts& counts = size.counts;
  const double values = size.n * size.p, bytes = lane_bytes(size, size.p);
  const auto filling = static_cast<Index>(kStrip / counts.fits_at_once);
  const Index lanes = std::max<Index>(2, std::min(size.block_lanes(bytes), filling));
  const double shared = size.adjoints + size.forwards - counts.listed + 1;
  const LaneCost cost{
      size.model_seconds(size.p, size.train) + counts.listed_share * values * kRates.stream,
      shared * values * size.seconds_per_value(kStrip, 2), bytes};
  return {OperatorKind::raw, 2 * kRates.copy * values + size.total_seconds(cost), bytes * lanes,
          [&config = size.config, lanes, cost] {
            return std::make_unique<RawOperator>(config, RawForm::listed, lanes, cost);
          }};
}

Offer factor_offer(const RunSize& size) {
  const double n = size.n, p = size.p, cols = std::min(n, p);
  // A small factor stays in the cache beside a few lanes.
  const Index lanes =
      std::clamp<Index>(size.block_lanes(lane_bytes(size, cols)), 2, (n < 400 ? 3 : 10) * kStrip);
  const LaneCost cost = batched_cost(size, cols, lanes);
  const double factorising = n * p * (5 * kRates.flop * cols + 10 * kRates.copy);
  return {OperatorKind::factor, factorising + size.total_seconds(cost),
          8 * n * (cols + std::min(p, 5 * n + 1024)), [&config = size.config, lanes, cost] {
            return std::make_unique<RawOperator>(config, RawForm::factor, lanes, cost);
          }};
}

}  // namespace

Offer unbatched_raw_offer(const RunSize& size) { return unbatched_offer(size, RawForm::plain); }

void offer_raw(const RunSize& size, Offers& offers) {
  const LaneConfig& config = size.config;
  if (config.has_kernel()) return;
  offers.push_back(unbatched_raw_offer(size));
  if (config.centred() && config.source.x.table.col_stride == 1 && !size.counts.needs_rows)
    offers.push_back(unbatched_offer(size, RawForm::fused));
  if (const Index lanes = size.block_lanes(lane_bytes(size, size.p));
      size.lanes > 1 && lanes >= kPacket) {
    const LaneCost cost = batched_cost(size, size.p, lanes);
    offers.push_back(
        {OperatorKind::raw, size.total_seconds(cost), cost.bytes * lanes, [&config, lanes, cost] {
           return std::make_unique<RawOperator>(config, RawForm::plain, lanes, cost);
         }});
  }
  if (size.counts.listed > 0 && !config.for_final_model) offers.push_back(listed_offer(size));
  if (!config.scaled() && !config.for_final_model && !size.counts.needs_columns)
    offers.push_back(factor_offer(size));
}

}  // namespace latentcv
