// The lanes of a device. In single precision they give up on a fit much sooner than the CPU's do.
#pragma once

#include "operators/kernel_lane.hpp"

namespace latentcv::device {

/// Measures how much the orthogonalisation of scores magnifies the rounding of their products. Each
/// product marks one of a few entries at the end of its sample vector, which then take part in the
/// linear combinations.
class ErrorGrowthProbe {
 public:
  /// Lengthens the lane's sample vectors if `wanted`.
  ErrorGrowthProbe(OperatorLane& lane, bool wanted);

  /// Call once for each forward request.
  void mark(OperatorLane& lane);
  /// The growth of the squared error in the score that the lane asked for last.
  double gain(const OperatorLane& lane) const;

 private:
  Index size_, marks_ = 0;
};

class DeviceColumnLane final : public ColumnLane {
 public:
  DeviceColumnLane(const LaneConfig& config, Fold fold);

  bool weight_above_noise(const double* vector, double squared_norm, double source,
                          bool sets_direction) override;
  bool score_above_noise(const double* weight, double squared_norm) override;

 private:
  bool serve() override;

  ErrorGrowthProbe probe_;
};

class DeviceKernelLane final : public KernelLane {
 public:
  DeviceKernelLane(const LaneConfig& config, Fold fold);

  bool weight_above_noise(const double* vector, double squared_norm, double source,
                          bool sets_direction) override;
  bool score_above_noise(const double* weight, double squared_norm) override;

 private:
  bool serve() override;

  ErrorGrowthProbe probe_;
};

}  // namespace latentcv::device
