// The `fold` and `basis` operators: a Gram or kernel matrix per fold, dense or tridiagonal.
#include <cmath>
#include <map>
#include <mutex>

#include "operators/bins.hpp"
#include "operators/cost_model.hpp"
#include "operators/fold_kernel.hpp"
#include "operators/kernel_lane.hpp"
#include "operators/scaling.hpp"

namespace latentcv {
namespace {

std::unique_ptr<KernelLane> make_lane(const LaneConfig& config, Fold fold, const FoldKernel& kernel,
                                      bool defers_scores) {
  auto lane = std::make_unique<KernelLane>(config, std::move(fold), defers_scores);
  lane->set_trace(kernel.trace);
  lane->lost_precision = kernel.lost_precision;
  if (config.for_final_model) {
    lane->columns = kernel.columns;
    lane->kernel_means = kernel.kernel_means;
  }
  return lane;
}

// Passes the room of finished matrices on to the next ones. Threads may share it.
class SpareBuffers {
 public:
  Buffer take() {
    const std::lock_guard lock(guard_);
    if (spare_.empty()) return {};
    Buffer last = std::move(spare_.back());
    spare_.pop_back();
    return last;
  }
  void give(Buffer buffer) {
    const std::lock_guard lock(guard_);
    spare_.push_back(std::move(buffer));
  }

 private:
  std::mutex guard_;
  std::vector<Buffer> spare_;
};

class FoldOperator final : public Operator {
 public:
  FoldOperator(const LaneConfig& config, FoldOptions options, LaneCost cost)
      : config_(config), options_(options), cost_(cost) {}

  void run(std::span<const Job> jobs, const LaneCallbacks& callbacks, Team& team) override {
    if (options_.from_gram) config_.source.x.gram(config_.centred(), team);
    if (options_.shared_by_draws) return run_by_split(jobs, callbacks, team);
    const Table& table = config_.source.x.table;
    const auto fitting = static_cast<Index>(kBudget / (64 * table.cols + 16 * table.rows));
    const Index most = std::clamp<Index>(fitting, team.threads(), 256 * team.threads());
    for (Index first = 0; first < std::ssize(jobs); first += most)
      run_apart(jobs, first, std::min(most, std::ssize(jobs) - first), callbacks, team);
  }

  std::optional<double> summary_bytes() const override {
    if (!options_.kept) return {};
    return options_.bytes * static_cast<double>(kernels_.size());
  }

 private:
  bool tridiagonal() const { return options_.form == FoldForm::tridiagonal; }

  // Each of these jobs has a matrix of its own.
  void run_apart(std::span<const Job> jobs, Index first, Index count,
                 const LaneCallbacks& callbacks, Team& team) const {
    const Predictors& x = config_.source.x;
    std::vector<Fold> folds(count);
    std::vector<const Fold*> listed(count);
    team.for_each_fit(
        count, [&](Index i) { listed[i] = &(folds[i] = config_.fold(jobs[first + i])); },
        3 * kRates.step * x.table.rows * count);
    std::vector<ColumnScaling> scales(count);
    SpareBuffers spares;
    if (options_.scales_together) {
      scale_folds(config_, jobs.subspan(first, count), listed, {x.table, x.shift(true), true, team},
                  team, [&](Index i, Scaled scaled) { scales[i] = std::move(scaled.columns); });
    }
    team.for_each_task(
        count,
        [&](Index i) {
          const auto job = static_cast<Code>(first + i);
          FoldKernel kernel(config_, folds[i], options_, team, std::move(scales[i]), spares.take());
          run_block(kernel, {&job, 1}, [&](Code) { return std::move(folds[i]); }, callbacks, team);
          spares.give(kernel.lower.release());
        },
        options_.build_seconds + cost_.own_seconds + cost_.product_seconds, options_.bytes);
  }

  // The matrices are kept from batch to batch if they all fit, and else made a few at a time.
  void run_by_split(std::span<const Job> jobs, const LaneCallbacks& callbacks, Team& team) {
    std::map<const Split*, Codes> members;
    for (Code job = 0; job < std::ssize(jobs); ++job) members[jobs[job].split].push_back(job);
    const auto fold_of = [&](Code job) { return config_.fold(jobs[job]); };
    const auto wave = static_cast<Index>(std::max(1.0, kCacheBytes / options_.bytes));
    // A matrix that does not stay in the cache must serve more lanes at each reading.
    constexpr double kCachedBytes = 4e6;
    const Index size = (tridiagonal() ? 1 : options_.bytes < kCachedBytes ? 2 : 5) * kStrip;
    for (auto next = members.begin(); next != members.end();) {
      std::vector<std::pair<std::optional<FoldKernel>*, Rows>> missing, blocks;
      for (Index taken = 0; taken < wave && next != members.end(); ++taken, ++next) {
        std::optional<FoldKernel>& kernel = kernels_[next->first];
        const Rows own = next->second;
        if (!kernel) missing.emplace_back(&kernel, own);
        for (Index i = 0; i < std::ssize(own); i += size)
          blocks.emplace_back(&kernel, own.subspan(i, std::min(size, std::ssize(own) - i)));
      }
      if (!missing.empty()) config_.source.x.require_values();
      team.for_each_task(
          std::ssize(missing),
          [&](Index i) {
            missing[i].first->emplace(config_, fold_of(missing[i].second[0]), options_, team);
          },
          options_.build_seconds, options_.bytes);
      team.for_each_task(
          std::ssize(blocks),
          [&](Index i) {
            run_block(**blocks[i].first, blocks[i].second, fold_of, callbacks, team);
          },
          (cost_.own_seconds + cost_.product_seconds) * size, cost_.bytes * size);
      if (!options_.kept) kernels_.clear();
    }
  }

  void run_block(const FoldKernel& kernel, Rows jobs, const std::function<Fold(Code)>& fold_of,
                 const LaneCallbacks& callbacks, Team& team) const {
    const bool defers = options_.form == FoldForm::lower && !config_.for_final_model;
    Block<KernelLane> block(std::ssize(jobs), team, cost_.own_seconds, [&](Index i) {
      return make_lane(config_, fold_of(jobs[i]), kernel, defers);
    });
    if (tridiagonal()) rotate_responses(block, kernel.tridiagonal);
    Matrix in, out;
    block.advance(callbacks, [&](std::span<KernelLane* const> waiting) {
      for_requested_vectors(waiting, 10 * kStrip,
                            [&](auto requested) { serve(kernel, requested, in, out, team); });
    });
    for (std::size_t i = 0; defers && i < jobs.size(); ++i) {
      if (block.lanes[i]->lost_precision) continue;
      for (Scores* scores : block.results[i]->deferred_scores)
        *scores = kernel.scored_times(block.lanes[i]->fold, scores->values(), team);
    }
    block.finish(callbacks, [&](Index i) { return jobs[i]; });
  }

  void serve(const FoldKernel& kernel, std::span<const RequestedVector<KernelLane>> requested,
             Matrix& in, Matrix& out, Team& team) const {
    const Fold& fold = requested[0].lane->fold;
    if (options_.form == FoldForm::lower) {
      for (const auto& [lane, index] : requested)
        kernel.times(fold, lane->input(index), lane->output(index), team);
      return;
    }
    const Index skipped = tridiagonal() ? fold.n_train : 0, rows = fold.size() - skipped;
    in.resize(fold.n_train, std::ssize(requested));
    for (Index k = 0; const auto& [lane, index] : requested)
      in.col(k++) = ConstVectorMap(lane->input(index), fold.n_train);
    multiply_tall(rows, {kernel.dense.data(), kernel.stride}, in, out, team);
    for (Index k = 0; const auto& [lane, index] : requested) {
      if (tridiagonal()) kernel.tridiagonal.times(lane->input(index), lane->output(index));
      std::copy_n(&out(0, k++), rows, lane->output(index) + skipped);
    }
  }

  static void rotate_responses(Block<KernelLane>& block, const TridiagonalForm& form) {
    const Index train = block.lanes[0]->response.rows(), width = block.lanes[0]->response.cols();
    Matrix rows(width * std::ssize(block.lanes), train);
    for (Index k = 0; const auto& lane : block.lanes)
      rows.middleRows(width * k++, width) = lane->response.transpose();
    form.rotate(rows);
    for (Index k = 0; const auto& lane : block.lanes)
      lane->response = rows.middleRows(width * k++, width).transpose();
  }

  const LaneConfig& config_;
  FoldOptions options_;
  LaneCost cost_;
  std::map<const Split*, std::optional<FoldKernel>> kernels_;
};

Offer fold_offer(const RunSize& size, bool tridiagonal, bool from_gram,
                 bool is_last_resort = false) {
  const Workload& workload = size.workload;
  const double train = size.train, rows = train + size.test;
  const bool shared = draws_share_matrices(size.config, workload);
  // Filling in the other triangle takes about as long as this many products with one.
  constexpr double kFewVectors = 16;
  const bool lower = !tridiagonal && !shared && size.width <= kFewVectors;
  const double triangle = train * (train / 2 + size.test);
  FoldOptions options{.form = tridiagonal ? FoldForm::tridiagonal
                              : lower     ? FoldForm::lower
                                          : FoldForm::dense,
                      .shared_by_draws = shared,
                      .from_gram = from_gram,
                      .build_seconds = size.kernel_seconds(triangle) +
                                       kRates.copy * (triangle + (lower ? 0 : 2 * rows * train)),
                      .bytes = 8 * (lower || tridiagonal ? triangle : rows * train)};
  if (!from_gram) {
    options.build_seconds +=
        size.gram_seconds(rows) + 2 * kRates.stream * size.n * size.p + 10 * kRates.step * size.p;
  }
  options.scales_together =
      !from_gram && !is_last_resort && !size.config.for_final_model && Bins::suit(size.config);
  // Householder's reduction takes 4/3 n^3 flops, and each row that it rotates takes 2 n^2.
  const double rotating = 3 * kRates.flop * train * train;
  if (tridiagonal) {
    options.build_seconds +=
        train * train * (1.8 * kRates.flop * train + 2 * kRates.step) + size.test * rotating;
  }
  options.kept =
      options.shared_by_draws && options.bytes * size.splits <= size.config.source.cache_bytes;
  const double batches =
      options.kept ? 1 : std::ceil(1.0 * workload.draws / workload.draws_per_batch);
  const double built = options.shared_by_draws ? size.splits * batches : size.lanes;
  const double per_entry = shared ? 2 * kRates.flop : kRates.stream;
  double products =
      (size.width * 2 * kRates.flop + (size.squares - size.width) * per_entry) * rows * train;
  if (lower)
    products = kRates.stream * ((size.squares + 1) * train * train / 2 + 2 * size.test * train);
  if (tridiagonal) {
    products = (shared ? size.width : padded(static_cast<Index>(size.width))) * rotating +
               size.squares * train * (10 * kRates.short_flop + size.test * per_entry);
  }
  const LaneCost cost{size.kernel_lane_seconds(), products, size.kernel_lane_bytes()};
  double seconds = (from_gram ? size.gram_seconds(size.n) : 0) + built * options.build_seconds +
                   size.total_seconds(cost) + retry_seconds(size);
  // One reduction can be neither shared among threads nor interrupted, so a long one runs only if
  // it is forced.
  constexpr double kLargestTridiagonal = 1200;
  if (tridiagonal && train > kLargestTridiagonal) seconds = HUGE_VAL;
  return {tridiagonal ? OperatorKind::basis : OperatorKind::fold, seconds,
          8 * size.n * size.n * ((lower ? 0.5 : 1.5) + from_gram),
          [&config = size.config, options, cost] {
            return std::make_unique<FoldOperator>(config, options, cost);
          }};
}

}  // namespace

Offer unshared_fold_offer(const RunSize& size) { return fold_offer(size, false, false, true); }

void offer_fold(const RunSize& size, Offers& offers) {
  if (!can_square(size.config, size.counts)) return;
  const double matrices =
      draws_share_matrices(size.config, size.workload) ? size.splits : size.lanes;
  const bool from_gram = !size.config.scaled() && matrices > 1;
  offers.push_back(fold_offer(size, false, from_gram));
  if (!size.config.for_final_model) offers.push_back(fold_offer(size, true, from_gram));
}

}  // namespace latentcv
