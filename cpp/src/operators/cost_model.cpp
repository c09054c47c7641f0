#include "operators/cost_model.hpp"

#include <cmath>

#include "support/buckets.hpp"

namespace latentcv {
namespace {

// Seconds on one core. Only their ratios matter.
constexpr double kFlop = kPacket > 4 ? 1.3e-11 : 2.4e-11;  // In a large product.
constexpr double kSmall = 7e-11;                           // A flop on short vectors.
constexpr double kCopy = 4e-10;                            // One value moved.
constexpr double kStream = 1.6e-10;  // One value read for a product with a single vector.

struct Estimate {
  std::string name;
  double seconds;
  double bytes;
  std::function<std::unique_ptr<Operator>()> make;
};

class Estimator {
 public:
  Estimator(const LaneConfig& config, const ProductCounts& counts, const Workload& workload)
      : config_(config),
        counts_(counts),
        workload_(workload),
        plan_(workload.plan),
        single_(config.source.only_fold) {
    const Table& table = config.source.x.table;
    n_ = static_cast<double>(table.rows);
    p_ = static_cast<double>(table.cols);
    // Permutations need a budget of their own for their scores.
    allowance_ =
        (workload.draws > 1 ? 2 : 2.5) * kBudget + n_ * p_ * (table.single_precision ? 4 : 8) / 3;
    splits_ = single_ ? 1 : static_cast<double>(plan_.splits.size());
    lanes_ = single_ ? 1 : splits_ * workload.draws;
    if (single_) {
      train_ = static_cast<double>(config.source.only_fold->n_train);
      test_ = n_ - train_;
    } else {
      const Split& typical = plan_.splits.back();
      for (Code label : plan_.partitions[typical.partition]) {
        train_ += trains(label, typical.fold);
        test_ += label == typical.fold;
      }
      folds_ = static_cast<double>(count_codes(plan_.partitions[typical.partition]));
    }
    width_ = static_cast<double>(config.y_basis.width + config.extras);
    components_ =
        std::min({static_cast<double>(config.components), train_, config.has_kernel() ? n_ : p_});
    const double reached = components_ / config.components;
    adjoints_ = width_ + (counts.adjoints - width_) * reached;
    forwards_ = counts.forwards * reached;
    squares_ = adjoints_ + (config.direct_kernel() ? forwards_ : 0);
  }

  std::vector<Estimate> all() const {
    std::vector<Estimate> found;
    const bool squared = !counts_.needs_columns && !counts_.needs_rows &&
                         (config_.has_kernel() || !config_.for_final_model);
    if (squared && !config_.for_final_model && !config_.scaled() &&
        !(config_.model.kernel == Kernel::poly && config_.centred()))
      found.push_back(gram());
    if (squared && config_.scaled() && !config_.has_kernel()) found.push_back(panel());
    if (squared) found.push_back(fold(false));
    if (squared && !config_.for_final_model) found.push_back(fold(true));
    if (config_.has_kernel()) return found;
    found.push_back(unbatched());
    if (config_.centred() && config_.source.x.table.col_stride == 1 && !counts_.needs_rows)
      found.push_back(unbatched(true));
    if (lanes_ > 1 && block(raw_bytes(p_)) >= kPacket) found.push_back(raw());
    if (can_factor()) found.push_back(factor());
    const bool by_class = config_.model.balance_classes || !config_.model.class_weights.empty();
    if (!counts_.needs_rows && !config_.source.data.weights_of &&
        !(by_class && (single_ || folds_ > kMostBins))) {
      // Fewer outer folds at a time hold fewer cells, and take more passes.
      for (Index together =
               plan_.shares_inner_labels && !single_ ? plan_.outer_count() / plan_.repeats() : 1;
           together > 1; together = ceil_div(together, 2))
        found.push_back(moments(together, by_class));
      found.push_back(moments(1, by_class));
    }
    return found;
  }

  Estimate fold(bool tridiagonal, bool may_share = true) const {
    const double rows = train_ + test_;
    FoldOptions options{.tridiagonal = tridiagonal,
                        .from_gram = may_share && !config_.scaled() && lanes_ > 1};
    options.shared_by_draws = !single_ && workload_.draws > 1 && workload_.folds_stay &&
                              !is_weighted(config_.source.data, config_.model);
    options.build_seconds =
        kernel_seconds(rows * train_) + 4 * kCopy * rows * rows +
        (options.from_gram ? 0 : gram_seconds(rows) + 2 * kStream * n_ * p_ + 1e-8 * p_) +
        (tridiagonal ? train_ * train_ * (2.7 * kSmall * train_ + 2e-8) : 0);
    options.bytes = 8 * rows * (tridiagonal ? train_ : rows);
    const double batches = options.bytes * splits_ <= kFoldCache
                               ? 1
                               : std::ceil(1.0 * workload_.draws / workload_.draws_per_batch);
    const double built = options.shared_by_draws ? splits_ * batches : lanes_;
    const double per_entry = options.shared_by_draws ? 2 * kFlop : kStream;
    const double products =
        tridiagonal ? width_ * train_ * train_ * per_entry +
                          squares_ * train_ * (6 + 2 * test_) * kSmall / 2
                    : (width_ * 2 * kFlop + (squares_ - width_) * per_entry) * rows * train_;
    const LaneCost cost{own(2 * train_, train_, false), products, kernel_bytes()};
    // One tridiagonal form cannot be shared among threads or interrupted, so it must stay short.
    const double barred = tridiagonal && train_ > 1200 ? 1e30 : 0;
    return {tridiagonal ? "basis" : "fold",
            (options.from_gram ? gram_seconds(n_) : 0) + built * options.build_seconds +
                total(cost) + redone() + barred,
            8 * n_ * n_ * (1 + options.from_gram + 3 * tridiagonal),
            [this, options, cost] { return fold_operator(config_, options, cost); }};
  }

  double allowance() const { return allowance_; }

 private:
  // The model's own steps, with variable and sample vectors of these lengths.
  double own(double variables, double samples, bool plain = true) const {
    // The square of the responses' products is formed about twice, and searched for each direction.
    const double side = plain ? std::min(width_, variables) : width_;
    const double leading =
        width_ > 1 ? side * (variables * width_ / components_ + 6 * side * std::min(side, 30.0))
                   : 0;
    return 2e-6 + (2e-9 * n_ + kCopy * 3 * train_ * width_) * (samples == train_) +
           kSmall * (components_ * (samples * (2 * components_ + 10 + 2 * width_) +
                                    variables * (6 + 4 * width_)) +
                     counts_.directions * leading);
  }

  double kernel_bytes() const { return 8 * n_ * (components_ + 4 * width_ + 6); }
  double raw_bytes(double cols) const {
    return 8 * (n_ * (components_ + width_ + 4) +
                cols * (2 * width_ + 4 + 4 * config_.scaled() +
                        (width_ > 1 || config_.for_final_model ? components_ : 0)));
  }
  Index block(double bytes) const {
    const auto fitting = static_cast<Index>(std::min(10.0 * kStrip, allowance_ * 0.6 / bytes));
    return fitting >= kStrip ? fitting / kStrip * kStrip : fitting / kPacket * kPacket;
  }
  // The cost of one value of X in one product, for each of `block` lanes.
  double per_value(Index block, double flops) const {
    const double used = std::min(static_cast<double>(block), lanes_);
    const double loading =
        n_ * p_ < 2e6 ? kStream * 0.6 + 3 * kCopy / 20 * used / lanes_ : kCopy * 1.3;
    return flops * (kFlop + loading / 2 / used);
  }
  // Fits that run out of directions in a tall X are redone on a stable operator.
  double redone() const {
    return !config_.has_kernel() && p_ < 0.7 * train_ && components_ > 0.4 * p_
               ? unbatched().seconds / 8
               : 0;
  }
  double gram_seconds(double rows) const {
    return rows * p_ * (rows * kFlop * (rows > 1500 ? 1.3 : 1.1) + 1.5 * kCopy) +
           (rows > 1500 ? 8 : 2) * kCopy * rows * rows;
  }
  double kernel_seconds(double values) const { return config_.has_kernel() ? 2.5e-9 * values : 0; }

  Estimate gram() const {
    const double used = std::min<double>(lanes_, kStrip);
    const double together = std::clamp(kBudget / 2 / kernel_bytes(), 1.0, std::max(folds_, 1.0));
    const double shared = crosses_by_bins(config_) ? width_ - (width_ + 6) / together : 0;
    const LaneCost cost{
        own(2 * train_, train_, false),
        (squares_ - shared) * n_ * n_ * (2 * kFlop + kStream / 4 / used) * (n_ > 1500 ? 1.3 : 1) +
            (squares_ + shared) * n_ * 3 * kCopy,
        kernel_bytes()};
    return {"gram", gram_seconds(n_) + kernel_seconds(n_ * n_) + total(cost) + redone(),
            8 * n_ * n_, [this, cost] { return gram_operator(config_, cost); }};
  }

  Estimate panel() const {
    const double bytes = kernel_bytes() + 26 * p_;
    const Index lanes = std::max(kPacket, block(bytes));
    const LaneCost cost{own(2 * train_, train_, false),
                        (squares_ * 0.95 + 0.3) * n_ * p_ * per_value(lanes, 4) + 5e-9 * p_, bytes};
    return {"panel", total(cost) + redone(), bytes * lanes + 512 * n_,
            [this, lanes, cost] { return panel_operator(config_, lanes, cost); }};
  }

  Estimate unbatched(bool fused = false) const {
    const double line = config_.source.x.table.col_stride == 1 ? p_ : n_;
    const double stream = kStream * (n_ * p_ > 3e6 ? 1.7 : 0.9) * (1 + 20 / line);
    const auto together = [&](double vectors) {
      if (vectors <= 2) return vectors * stream;
      return line < 64 || vectors > 24 ? kCopy + 2 * kFlop * padded(static_cast<Index>(vectors))
                                       : stream / 2 + 2.6 * kFlop * vectors;
    };
    const double batched = forwards_ * counts_.batched / std::max(counts_.forwards, 1.0);
    const double one_way = config_.model.method == Method::ncpls ? batched : 0;
    const double products =
        fused ? (forwards_ - one_way) * stream * (n_ * p_ > 3e6 ? 1.2 : 1.65) + together(one_way)
              : (adjoints_ - width_ + forwards_ - batched) * stream + together(batched) +
                    config_.for_final_model * together(components_);
    const LaneCost cost{own(p_, train_) + 1e-8 * p_,
                        n_ * p_ * (1.3 * stream + together(width_) + products) +
                            (adjoints_ + forwards_) * (4e-7 + 4 * kCopy * (n_ + p_)),
                        raw_bytes(p_)};
    return {"raw", total(cost), cost.bytes, [this, cost, fused] {
              return raw_operator(config_, 1, cost, fused ? RawForm::one_pass : RawForm::plain);
            }};
  }

  LaneCost batched(double cols, Index lanes) const {
    const double products = adjoints_ + forwards_ + config_.scaled();
    return {own(cols, train_),
            products * (n_ * cols * per_value(lanes, 2) + 3 * kCopy * (n_ + cols) + 1.2e-7),
            raw_bytes(cols)};
  }

  Estimate raw() const {
    const Index lanes = block(raw_bytes(p_));
    const LaneCost cost = batched(p_, lanes);
    return {"raw", total(cost), cost.bytes * lanes,
            [this, lanes, cost] { return raw_operator(config_, lanes, cost); }};
  }

  bool can_factor() const {
    return !config_.scaled() && !config_.for_final_model && !counts_.needs_columns;
  }

  Estimate factor() const {
    const double cols = std::min(n_, p_);
    const Index lanes =
        std::clamp<Index>(block(raw_bytes(cols)), 2, n_ < 400 ? 3 * kStrip : 10 * kStrip);
    const LaneCost cost = batched(cols, lanes);
    return {"factor", n_ * p_ * (cols * 5 * kFlop + 10 * kCopy) + total(cost),
            8 * n_ * (cols + std::min(p_, 5 * n_ + 1024)),
            [this, lanes, cost] { return raw_operator(config_, lanes, cost, RawForm::factor); }};
  }

  Estimate moments(Index together, bool by_class) const {
    const bool shares_inner_labels = together > 1;
    const double size = (p_ + 1) * (p_ / 2 + 1 + width_),
                 partitions = static_cast<double>(plan_.partitions.size());
    const double rounds =
        single_
            ? 1
            : workload_.draws *
                  (shares_inner_labels
                       ? plan_.repeats() * ceil_div(plan_.outer_count() / plan_.repeats(), together)
                       : partitions);
    const double bins = std::min<double>(folds_, kMostBins) + 1, held = bins * together;
    const double passes = 1 + (folds_ > kMostBins ? std::log2(2 * folds_ / kMostBins) : 0);
    const double classes = by_class ? config_.source.data.classes : 1;
    const double summing = (shares_inner_labels ? n_ : train_ + test_) * passes *
                               (2.2 * kFlop * size + 2 * kCopy * (p_ + width_) + 1e-8) +
                           classes * std::max(held, folds_ > kMostBins ? 2 * folds_ : 0) * size *
                               (size * held < 1e6 ? 3 : 5) * kCopy +
                           1e-5;
    const double scoring =
        (config_.for_final_model ? n_ : test_) * p_ *
        (2 * kFlop * padded(static_cast<Index>(components_)) + kCopy * (0.2 + 1.3 / together));
    const LaneCost cost{own(p_, 2 * p_) + forwards_ * p_ * (p_ * kStream * 0.7 + 8e-9) + 3e-6 +
                            4 * kCopy * test_ * components_,
                        scoring + rounds * summing / lanes_,
                        8 * test_ * (components_ + 3) + 24 * p_ * (components_ + width_)};
    return {"moments", total(cost), 8 * size * (held * (1 + by_class) + 3),
            [this, together, cost] { return moments_operator(config_, together, cost); }};
  }

  double total(const LaneCost& cost) const {
    return lanes_ * (cost.own_seconds + cost.product_seconds);
  }

  const LaneConfig& config_;
  const ProductCounts& counts_;
  const Workload& workload_;
  const Plan& plan_;
  bool single_;
  double n_, p_, allowance_, splits_, lanes_, train_ = 0, test_ = 0, folds_ = 0;
  double width_, components_, adjoints_, forwards_;
  double squares_;  // Products with Z Z'.
};

}  // namespace

std::vector<Choice> choose_operators(const LaneConfig& config, const ProductCounts& counts,
                                     const Workload& workload) {
  const Estimator estimator(config, counts, workload);
  std::vector<Estimate> estimates = estimator.all();
  const auto unbatched = std::ranges::find(estimates, "raw", &Estimate::name);
  const std::optional<Estimate> last_resort =
      unbatched == estimates.end() ? std::nullopt : std::optional(*unbatched);
  // What fits the allowance comes first, by time. The rest follows by size.
  const double allowance = std::max(estimator.allowance(),
                                    1.5 * std::ranges::min(estimates, {}, &Estimate::bytes).bytes);
  std::ranges::stable_sort(estimates, {}, [&](const Estimate& estimate) {
    return std::pair(estimate.bytes > allowance && !(config.has_kernel() && estimate.bytes < 1e9)
                         ? estimate.bytes
                         : 0,
                     estimate.seconds);
  });
  const auto forced = std::ranges::find(estimates, workload.forced_operator, &Estimate::name);
  const Estimate& first = forced == estimates.end() ? estimates.front() : *forced;
  const std::string rows = std::to_string(config.source.x.table.rows);
  require_memory(first.bytes,
                 (config.has_kernel() ? "A kernel on " : "This model on ") + rows + " rows",
                 config.has_kernel() ? "Use fewer rows, or a linear model."
                                     : "Use fewer components or responses.");

  std::vector<Choice> chain;
  chain.push_back({first.name, first.make()});
  if (!last_resort) {
    const Estimate own_centre = estimator.fold(false, false);
    chain.push_back({own_centre.name, own_centre.make()});
    return chain;
  }
  const auto is_stable = [](const Estimate& estimate) {
    return estimate.name == "raw" || estimate.name == "factor";
  };
  const Estimate& stable = is_stable(first) ? first : *std::ranges::find_if(estimates, is_stable);
  if (&stable != &first) chain.push_back({stable.name, stable.make()});
  chain.push_back({last_resort->name, last_resort->make()});
  return chain;
}

}  // namespace latentcv
