#include "device/lanes.hpp"

#include <cmath>

#include "latentcv/device.hpp"

namespace latentcv::device {
namespace {

using namespace precision;

// The rounding of the rows of a product with K partly cancels.
double square_resolution(const OperatorLane& lane) {
  return (lane.config.has_kernel() ? kFloatKernelResolution : kFloatGramResolution) /
         std::sqrt(lane.fold.n_train);
}

bool is_single(const LaneConfig& config) { return config.device->single_precision; }

}  // namespace

ErrorGrowthProbe::ErrorGrowthProbe(OperatorLane& lane, bool wanted)
    : size_(wanted ? 2 * lane.config.components : 0) {
  lane.samples.length += size_;
}

void ErrorGrowthProbe::mark(OperatorLane& lane) {
  const OperatorLane::Request& request = lane.request;
  for (Index k = 0;
       size_ > 0 && request.product == OperatorLane::Product::forward && k < request.count; ++k)
    VectorMap(request.out + (k + 1) * lane.samples.length - size_, size_).setUnit(marks_++ % size_);
}

double ErrorGrowthProbe::gain(const OperatorLane& lane) const {
  return ConstVectorMap(lane.request.out + lane.samples.length - size_, size_).squaredNorm();
}

DeviceColumnLane::DeviceColumnLane(const LaneConfig& config, Fold given)
    : ColumnLane(config, std::move(given), config.source.x.table.cols),
      probe_(*this, is_single(config)) {}

bool DeviceColumnLane::serve() {
  probe_.mark(*this);
  return false;
}

bool DeviceColumnLane::weight_above_noise(const double* vector, double squared_norm, double source,
                                          bool sets_direction) {
  if (!OperatorLane::weight_above_noise(vector, squared_norm, source, sets_direction)) return false;
  lost_precision |= is_single(config) && sets_direction && config.needs_weak_directions &&
                    !(squared_norm / z_squared_norm > square(kFloatResolution) * source);
  return !lost_precision;
}

bool DeviceColumnLane::score_above_noise(const double* weight, double squared_norm) {
  lost_precision |= is_single(config) && !(squared_norm > square(kFloatResolution) *
                                                              z_squared_norm * probe_.gain(*this));
  return !lost_precision && OperatorLane::score_above_noise(weight, squared_norm);
}

DeviceKernelLane::DeviceKernelLane(const LaneConfig& config, Fold given)
    : KernelLane(config, std::move(given)),
      probe_(*this, is_single(config) && config.direct_kernel) {}

bool DeviceKernelLane::serve() {
  probe_.mark(*this);
  return KernelLane::serve();
}

bool DeviceKernelLane::weight_above_noise(const double* vector, double squared_norm, double source,
                                          bool sets_direction) {
  if (is_single(config) && !config.direct_kernel) {
    // The product u' K u is only as good as eps |K| |u| times the largest that u has
    // been. If u itself has all but vanished, the fit has converged.
    const double now = ConstVectorMap(vector + variables.dot_offset, variables.dot_length).norm(),
                 start = std::sqrt(source);
    const bool strict = sets_direction && config.needs_weak_directions;
    const double margin = square_resolution(*this) * (strict ? 1 : kFloatResolution);
    if (!strict && now < kFloatResolution * start) return false;
    if (!(squared_norm / z_squared_norm > margin * now * std::max(now, start))) {
      lost_precision |= now > kConverged * start;
      return false;
    }
  }
  return KernelLane::weight_above_noise(vector, squared_norm, source, sets_direction);
}

bool DeviceKernelLane::score_above_noise(const double* weight, double squared_norm) {
  if (is_single(config)) {
    // The score is K u, whose rounding grows with u. `z_squared_norm` is the trace, or if direct
    // its square.
    const double input =
        config.direct_kernel
            ? probe_.gain(*this)
            : z_squared_norm *
                  ConstVectorMap(weight + variables.dot_offset, variables.dot_length).squaredNorm();
    lost_precision |= !(squared_norm > square(square_resolution(*this)) * z_squared_norm * input);
  }
  return !lost_precision && KernelLane::score_above_noise(weight, squared_norm);
}

}  // namespace latentcv::device
