// The time grid of the curves, and its quadrature weights.
#pragma once

#include "support/dense.hpp"

namespace latentcv::fpca {

/// The points and channels of a curve. Column j * channels + c of X is channel c at point j.
struct Grid {
  /// Empty `given` times are 0, 1, ... Throws std::invalid_argument unless they suit the shape of
  /// one sample and increase strictly.
  Grid(std::span<const Index> shape, std::span<const double> given);

  Index points;
  Index channels;
  Vector times;
  Vector weights;  ///< The weight of each point in the trapezoid rule.
  Vector roots;    ///< Per column, the root of its weight.

  Index columns() const { return points * channels; }
  /// A value for each channel, repeated at every point.
  Vector by_column(const Vector& by_channel) const;
  /// Per column, the root of its weight over its channel's scale.
  Vector factors(const Vector& scales) const;
  /// The sum of each channel's columns.
  Vector channel_sums(const Vector& values) const;
};

}  // namespace latentcv::fpca
