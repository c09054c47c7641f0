#include "operators/operator.hpp"

namespace latentcv {

void multiply_tall(Index rows, Columns<const double> left, const Matrix& right, Matrix& out,
                   Team& team) {
  const Index depth = right.rows(), stride = padded_stride(rows);
  // A few vectors wait on memory, where the processor can follow only a few columns at a time.
  const bool streams = right.cols() <= 4 && rows * depth > 2'000'000;
  const Index step = streams ? 8 : std::max<Index>(depth, 1);
  const Index band = streams ? kStrip * ceil_div(rows, kStrip * team.threads())
                     : team.threads() == 1 && rows <= 2000
                         ? rows + 1
                         : kStrip * std::clamp<Index>(rows / kStrip / team.threads() / 2, 2, 8);
  out.resize(stride, right.cols());
  team.parallel_for(
      ceil_div(rows, band),
      [&](Index i) {
        for (Index done = 0; done == 0 || done < depth; done += step) {
          multiply(std::min(band, rows - i * band), right.cols(), std::min(step, depth - done),
                   {left.data + done * left.stride + i * band, left.stride},
                   {right.data() + done, 1, depth}, {&out(i * band, 0), stride},
                   done == 0 ? Write::assign : Write::add);
        }
      },
      4 * kRates.flop * rows * depth * (right.cols() + 4));
}

void for_blocks(Index count, Index most, const LaneCost& cost, Team& team,
                const std::function<void(Index, Index)>& block) {
  const double seconds = cost.own_seconds + cost.product_seconds;
  // Threads that share a block meet at every product. Blocks of their own are better, as long as
  // those can be wide enough to repay each reading of X.
  const auto each =
      static_cast<Index>(std::min({1.0 * most, 1.0 * count / team.threads(),
                                   team.bytes_per_thread() / cost.bytes, kLongTask / seconds}));
  const bool apart = team.threads() > 1 && !team.has_callbacks() &&
                     each >= (2 * cost.own_seconds > cost.product_seconds ? 1 : 2 * kStrip);
  const Index blocks =
      apart ? ceil_div(count, each * team.threads()) * team.threads() : ceil_div(count, most);
  const Index even = ceil_div(count, blocks),
              size = std::min({most, count, apart && even < kStrip ? even : padded(even)});
  const auto run = [&](Index i) { block(i * size, std::min(size, count - i * size)); };
  if (apart) return team.for_each_fit(ceil_div(count, size), run, seconds * count);
  team.for_each_task(ceil_div(count, size), run, seconds * size, cost.bytes * size);
}

}  // namespace latentcv
