#include "operators/kernel_lane.hpp"
#include "operators/operator.hpp"
#include "operators/scaling.hpp"

namespace latentcv {
namespace {

class GramOperator final : public Operator {
 public:
  GramOperator(const View& view, LaneCost cost) : view_(view), cost_(cost) {}

  void run(std::span<const Job> jobs, const Work& work, Team& team) override {
    if (!matrix_) prepare(team);
    // A few lanes and a small matrix stay in the cache together. A large one must serve more.
    const Index most =
        matrix_->size() <= 240 && view_.steering.width < kStrip
            ? kStrip
            : std::clamp<Index>(static_cast<Index>(kBudget / 2 / cost_.bytes), 1, 10 * kStrip);
    for_blocks(std::ssize(jobs), most, cost_, team, [&](Index first, Index size) {
      Block<KernelLane> block(size, team, cost_.own_seconds,
                              [&](Index i) { return make_lane(jobs[first + i]); });
      Matrix in, out;
      block.advance(work, [&](std::span<KernelLane* const> waiting) {
        for_orders(waiting, 10 * kStrip, [&](auto orders) { apply(orders, in, out, team); });
      });
      block.finish(work, [&](Index i) { return first + i; });
    });
  }

 private:
  void prepare(Team& team) {
    const Predictors& x = view_.source.x;
    if (view_.has_kernel()) {
      // Distances do not depend on the centre, so every fold has the same radial kernel.
      kernel_ = gram_matrix({x.table, x.shift(view_.centred()).data()}, {0, x.table.rows}, 0,
                            x.table.cols, team);
      const Vector norms = kernel_.map().diagonal();
      apply_kernel(view_.model, x.table.cols, kernel_.map(), norms, norms, team);
    }
    matrix_ = view_.has_kernel() ? &kernel_ : &x.gram(view_.centred(), team);
    diagonal_ = matrix_->map().diagonal();
  }

  std::unique_ptr<KernelLane> make_lane(const Job& job) const {
    auto lane = std::make_unique<KernelLane>(view_, view_.source.fold(view_.model, job));
    const Fold& fold = lane->fold;
    const Rows rows = fold.x_train();
    double trace = 0;
    for (Index i = 0; i < fold.n_train; ++i) trace += fold.weight(i) * std::abs(diagonal_[rows[i]]);
    // A radial kernel less 1 has a zero diagonal, and its centred trace is the sum of typical
    // entries.
    for (Index i = 0; view_.has_kernel() && i < fold.n_train; ++i) {
      trace += fold.weight(i) *
               std::abs(matrix_->map()(rows[i], rows[(i + fold.n_train / 2) % fold.n_train]));
    }
    lane->set_trace(trace);
    lane->doubted = spoils_shared_matrix(view_, fold, trace);
    return lane;
  }

  void apply(std::span<const Order<KernelLane>> orders, Matrix& in, Matrix& out, Team& team) const {
    const Index n = matrix_->size(), count = std::ssize(orders);
    in.setZero(n, count);
    const double moving = 1e-9 * n * count;
    team.parallel_for(
        count,
        [&](Index k) {
          orders[k].lane->scatter(orders[k].lane->input(orders[k].index), &in(0, k));
        },
        moving);
    multiply_tall(n, {matrix_->data(), matrix_->stride()}, in, out, team);
    team.parallel_for(
        count,
        [&](Index k) {
          orders[k].lane->gather(&out(0, k), orders[k].lane->output(orders[k].index));
        },
        moving);
  }

  const View& view_;
  LaneCost cost_;
  SquareMatrix kernel_;
  const SquareMatrix* matrix_ = nullptr;
  Vector diagonal_;
};

}  // namespace

std::unique_ptr<Operator> gram_operator(const View& view, LaneCost cost) {
  return std::make_unique<GramOperator>(view, cost);
}

}  // namespace latentcv
