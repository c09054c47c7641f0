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
  return (lane.view.has_kernel() ? 4e-3 : 1e-2) / std::sqrt(lane.fold.n_train);
}

bool is_single(const View& view) { return view.model.device->single; }

Lane& with_plain_variables(RowLane& lane) {
  const Index cols = lane.view.source.x.table.cols;
  lane.variables = {cols, cols};
  lane.samples = {lane.fold.size() + (lane.view.keeps ? cols : 0), lane.fold.n_train};
  return lane;
}

}  // namespace

Tracer::Tracer(Lane& lane, bool wanted) : size_(wanted ? 2 * lane.view.components : 0) {
  lane.samples.length += size_;
}

void Tracer::mark(Lane& lane) {
  const Lane::Request& request = lane.request;
  for (Index k = 0; size_ > 0 && request.product == Lane::Product::forward && k < request.count;
       ++k)
    VectorMap(request.out + (k + 1) * lane.samples.length - size_, size_).setUnit(marks_++ % size_);
}

double Tracer::gain(const Lane& lane) const {
  return ConstVectorMap(lane.request.out + lane.samples.length - size_, size_).squaredNorm();
}

ColumnLane::ColumnLane(const View& view, Fold given)
    : RowLane(view, std::move(given)), tracer_(with_plain_variables(*this), is_single(view)) {}

bool ColumnLane::serve() {
  tracer_.mark(*this);
  return false;
}

bool ColumnLane::carries(const double* vector, double squared_norm, double source, bool aims) {
  if (!Lane::carries(vector, squared_norm, source, aims)) return false;
  doubted |= is_single(view) && aims && view.needs_weak_directions &&
             !(squared_norm / energy > square(kFloatResolution) * source);
  return !doubted;
}

bool ColumnLane::resolves(const double* weight, double squared_norm) {
  doubted |=
      is_single(view) && !(squared_norm > square(kFloatResolution) * energy * tracer_.gain(*this));
  return !doubted && Lane::resolves(weight, squared_norm);
}

SquareLane::SquareLane(const View& view, Fold given)
    : KernelLane(view, std::move(given)), tracer_(*this, is_single(view) && view.direct_kernel()) {}

bool SquareLane::serve() {
  tracer_.mark(*this);
  return KernelLane::serve();
}

bool SquareLane::carries(const double* vector, double squared_norm, double source, bool aims) {
  if (is_single(view) && !view.direct_kernel()) {
    // As in double precision, u' K u is only as good as eps |K| |u| times the largest that u has
    // been. If u itself has all but vanished, the fit has converged.
    const double now = ConstVectorMap(vector + variables.dual, variables.span).norm(),
                 start = std::sqrt(source);
    const bool strict = aims && view.needs_weak_directions;
    const double margin = square_resolution(*this) * (strict ? 1 : 1e-4);
    if (!strict && now < kFloatResolution * start) return false;
    if (!(squared_norm / energy > margin * now * std::max(now, start))) {
      doubted |= now > 1e-10 * start;
      return false;
    }
  }
  return KernelLane::carries(vector, squared_norm, source, aims);
}

bool SquareLane::resolves(const double* weight, double squared_norm) {
  if (is_single(view)) {
    // The score is K u, whose rounding grows with u. `energy` is the trace, or if direct its
    // square.
    const double input =
        view.direct_kernel()
            ? tracer_.gain(*this)
            : energy * ConstVectorMap(weight + variables.dual, variables.span).squaredNorm();
    doubted |= !(squared_norm > square(square_resolution(*this)) * energy * input);
  }
  return !doubted && KernelLane::resolves(weight, squared_norm);
}

}  // namespace latentcv::device
