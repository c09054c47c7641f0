// Linear interpolation of the gaps in curves.
#include <cmath>

#include "data/table.hpp"
#include "fpca/grid.hpp"
#include "latentcv/fpca.hpp"

namespace latentcv {
namespace {

using Channel = Eigen::Map<Vector, 0, Eigen::InnerStride<>>;

// Fills the points between the observed `left` and `right`, either of which may lie off the grid.
void fill_gap(Channel& values, const Vector& times, Index left, Index right, double max_gap) {
  const Index last = times.size() - 1;
  const double start = times[std::max<Index>(left, 0)], end = times[std::min(right, last)];
  // A gap of exactly `max_gap` must not depend on how its two times were rounded.
  if (end - start > max_gap + 4 * kEpsilon * std::max(std::abs(start), std::abs(end))) return;
  const double from = values[left < 0 ? right : left], to = values[right > last ? left : right];
  for (Index j = left + 1; j < right; ++j) {
    values[j] = std::lerp(from, to, (times[j] - start) / (end - start));
  }
}

}  // namespace

Array<double> fill_gaps(const Table& x, std::span<const Index> shape, std::span<const double> grid,
                        double max_gap) {
  check_layout(x);
  const fpca::Grid curve(shape, grid);
  require(curve.columns() == x.cols, "The shape of a sample does not match X.");
  require(max_gap >= 0, "max_gap must be at least 0.");
  Array<double> filled({x.rows, x.cols});
  const Vector zeros = Vector::Zero(x.cols);
  load_rows({x, zeros.data()}, {0, x.rows}, 0, x.cols, filled.values.data(), x.cols);
  for (Index row = 0; row < x.rows; ++row) {
    for (Index c = 0; c < curve.channels; ++c) {
      const auto name = [&] {
        return "Curve " + std::to_string(row) + " of X" +
               (shape.size() == 2 ? ", channel " + std::to_string(c) + "," : "");
      };
      Channel values(filled[row] + c, curve.points, Eigen::InnerStride<>(curve.channels));
      Index left = -1;
      for (Index j = 0; j < curve.points; ++j) {
        if (std::isnan(values[j])) continue;
        if (std::isinf(values[j])) {
          throw CellError(name() + " has infinity at point " + std::to_string(j) +
                              ". Correct it, or set it to NaN to have it filled.",
                          row, j * curve.channels + c);
        }
        if (j > left + 1) fill_gap(values, curve.times, left, j, max_gap);
        left = j;
      }
      if (left >= 0) {
        fill_gap(values, curve.times, left, curve.points, max_gap);
      } else if (std::isinf(max_gap)) {
        throw CellError(name() + " has no observed value to fill from. Drop that curve.", row, c);
      }
    }
  }
  return filled;
}

}  // namespace latentcv
