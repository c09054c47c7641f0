#include "device/lanes.hpp"

#include <cmath>

#include "latentcv/device.hpp"

namespace latentcv::device {
namespace {

// Floats keep about three digits of a prediction whose scores are this much smaller than Z.
constexpr double kFloatResolution = 1e-4;

// The same for a product with K, beside its trace. The rounding of its rows partly cancels. A
// linear model has a more stable form to go on with, so it gives up sooner.
double square_resolution(const Lane& lane) {
  return (lane.config.has_kernel() ? 4e-3 : 1e-2) / std::sqrt(lane.fold.n_train);
}

bool is_single(const LaneConfig& config) { return config.model.device->single_precision; }

Lane& with_plain_variables(RowLane& lane) {
  const Index cols = lane.config.source.x.table.cols;
  lane.variables = {cols, cols};
  lane.samples = {lane.fold.size() + (lane.config.for_final_model ? cols : 0), lane.fold.n_train};
  return lane;
}

}  // namespace

ErrorGrowthProbe::ErrorGrowthProbe(Lane& lane, bool wanted)
    : size_(wanted ? 2 * lane.config.components : 0) {
  lane.samples.length += size_;
}

void ErrorGrowthProbe::mark(Lane& lane) {
  const Lane::Request& request = lane.request;
  for (Index k = 0; size_ > 0 && request.product == Lane::Product::forward && k < request.count;
       ++k)
    VectorMap(request.out + (k + 1) * lane.samples.length - size_, size_).setUnit(marks_++ % size_);
}

double ErrorGrowthProbe::gain(const Lane& lane) const {
  return ConstVectorMap(lane.request.out + lane.samples.length - size_, size_).squaredNorm();
}

ColumnLane::ColumnLane(const LaneConfig& config, Fold given)
    : RowLane(config, std::move(given)), probe_(with_plain_variables(*this), is_single(config)) {}

bool ColumnLane::serve() {
  probe_.mark(*this);
  return false;
}

bool ColumnLane::weight_above_noise(const double* vector, double squared_norm, double source,
                                    bool sets_direction) {
  if (!Lane::weight_above_noise(vector, squared_norm, source, sets_direction)) return false;
  lost_precision |= is_single(config) && sets_direction && config.needs_weak_directions &&
                    !(squared_norm / z_squared_norm > square(kFloatResolution) * source);
  return !lost_precision;
}

bool ColumnLane::score_above_noise(const double* weight, double squared_norm) {
  lost_precision |= is_single(config) && !(squared_norm > square(kFloatResolution) *
                                                              z_squared_norm * probe_.gain(*this));
  return !lost_precision && Lane::score_above_noise(weight, squared_norm);
}

SquareLane::SquareLane(const LaneConfig& config, Fold given)
    : KernelLane(config, std::move(given)),
      probe_(*this, is_single(config) && config.direct_kernel()) {}

bool SquareLane::serve() {
  probe_.mark(*this);
  return KernelLane::serve();
}

bool SquareLane::weight_above_noise(const double* vector, double squared_norm, double source,
                                    bool sets_direction) {
  if (is_single(config) && !config.direct_kernel()) {
    // As in double precision, u' K u is only as good as eps |K| |u| times the largest that u has
    // been. If u itself has all but vanished, the fit has converged.
    const double now = ConstVectorMap(vector + variables.dot_offset, variables.dot_length).norm(),
                 start = std::sqrt(source);
    const bool strict = sets_direction && config.needs_weak_directions;
    const double margin = square_resolution(*this) * (strict ? 1 : 1e-4);
    if (!strict && now < kFloatResolution * start) return false;
    if (!(squared_norm / z_squared_norm > margin * now * std::max(now, start))) {
      lost_precision |= now > 1e-10 * start;
      return false;
    }
  }
  return KernelLane::weight_above_noise(vector, squared_norm, source, sets_direction);
}

bool SquareLane::score_above_noise(const double* weight, double squared_norm) {
  if (is_single(config)) {
    // The score is K u, whose rounding grows with u. `z_squared_norm` is the trace, or if direct
    // its square.
    const double input =
        config.direct_kernel()
            ? probe_.gain(*this)
            : z_squared_norm *
                  ConstVectorMap(weight + variables.dot_offset, variables.dot_length).squaredNorm();
    lost_precision |= !(squared_norm > square(square_resolution(*this)) * z_squared_norm * input);
  }
  return !lost_precision && KernelLane::score_above_noise(weight, squared_norm);
}

}  // namespace latentcv::device
