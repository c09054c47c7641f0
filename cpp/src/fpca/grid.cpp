#include "fpca/grid.hpp"

#include <cstdio>

namespace latentcv::fpca {

Grid::Grid(std::span<const Index> shape, std::span<const double> given) {
  require((shape.size() == 1 || shape.size() == 2) && shape.front() >= 1 && shape.back() >= 1,
          "FPCA needs X of shape (curves, points) or (curves, points, channels).");
  points = shape[0];
  channels = shape.size() == 2 ? shape[1] : 1;
  require(channels <= std::numeric_limits<Index>::max() / points,
          "The shape of a sample does not match X.");
  require(given.empty() || std::ssize(given) == points,
          "grid needs one time per point of a curve.");
  times.resize(points);
  for (Index j = 0; j < points; ++j) times[j] = given.empty() ? static_cast<double>(j) : given[j];
  weights.setZero(points);
  for (Index j = 1; j < points; ++j) {
    const double step = times[j] - times[j - 1];
    if (!(step >= 1e-50 && step <= 1e50)) {
      char text[240];
      std::snprintf(text, sizeof text,
                    "grid must increase %s, but goes from %.15g to %.15g at point %td. %s",
                    step > 0 ? "in steps of 1e-50 to 1e50" : "strictly", times[j - 1], times[j], j,
                    step > 0 ? "Change its units." : "Sort the points by time, and merge repeats.");
      throw std::invalid_argument(text);
    }
    weights[j - 1] += step / 2;
    weights[j] += step / 2;
  }
  roots.resize(columns());
  for (Index c = 0; c < channels; ++c) roots(Eigen::seqN(c, points, channels)) = weights;
  roots = roots.cwiseSqrt();
}

Vector Grid::by_column(const Vector& by_channel) const {
  Vector values(columns());
  for (Index c = 0; c < channels; ++c)
    values(Eigen::seqN(c, points, channels)).setConstant(by_channel[c]);
  return values;
}

Vector Grid::factors(const Vector& scales) const { return roots.cwiseQuotient(by_column(scales)); }

Vector Grid::channel_sums(const Vector& values) const {
  return Eigen::Map<const Matrix>(values.data(), channels, points).rowwise().sum();
}

}  // namespace latentcv::fpca
