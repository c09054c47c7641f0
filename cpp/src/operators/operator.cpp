#include "operators/operator.hpp"

namespace latentcv {

void multiply_tall(Index rows, Columns<const double> left, const Matrix& right, Matrix& out,
                   Team& team) {
  const Index depth = right.rows(), stride = skewed(rows);
  const Index band = team.threads() == 1 && rows <= 2000 ? rows + 1 : 8 * kStrip;
  out.resize(stride, right.cols());
  team.parallel_for(
      ceil_div(rows, band),
      [&](Index i) {
        multiply(std::min(band, rows - i * band), right.cols(), depth,
                 {left.data + i * band, left.stride}, {right.data(), 1, depth},
                 {&out(i * band, 0), stride});
      },
      5e-11 * rows * depth * (right.cols() + 4));
}

void for_blocks(Index count, Index most, const LaneCost& cost, Team& team,
                const std::function<void(Index, Index)>& block) {
  const Index size = std::min({most, count, padded(ceil_div(count, ceil_div(count, most)))});
  team.for_each_task(
      ceil_div(count, size), [&](Index i) { block(i * size, std::min(size, count - i * size)); },
      (cost.own_seconds + cost.product_seconds) * size, cost.bytes * size);
}

}  // namespace latentcv
