#include "operators/kernel_lane.hpp"

#include <bit>
#include <cmath>

namespace latentcv {
namespace {

using Column = Eigen::ArrayXd;

// exp(x) - 1 for x <= 0. Eigen's expm1 is not vectorised.
void exp_less_one(Eigen::Ref<Vector> values, Column& scratch) {
  scratch = values.array().max(-700.0).exp() - 1;
  for (Index i = 0; i < values.size(); ++i) {
    const double x = values[i], far = scratch[i];
    const double series =
        x *
        (1 + x * (1. / 2 +
                  x * (1. / 6 +
                       x * (1. / 24 + x * (1. / 120 +
                                           x * (1. / 720 + x * (1. / 5040 + x * (1. / 40320))))))));
    values[i] = x > -0.04 ? series : far;
  }
}

// (x + c)^degree - c^degree, by squaring.
void power_less_constant(Eigen::Ref<Vector> values, double constant, unsigned degree, Column& x) {
  x = values;
  double power = constant;
  for (unsigned bit = std::bit_floor(degree) >> 1; bit > 0; bit >>= 1) {
    values.array() *= values.array() + 2 * power;
    power *= power;
    if (!(degree & bit)) continue;
    values.array() = values.array() * (x + constant) + power * x;
    power *= constant;
  }
  require(values.lpNorm<1>() < 1e100,
          "The polynomial kernel overflows. Use scaling='autoscale', or lower gamma or degree.");
}

}  // namespace

KernelLane::KernelLane(const LaneConfig& config, Fold given) : RowLane(config, std::move(given)) {
  const Index train = fold.n_train, rows = fold.size();
  samples = {rows + (config.for_final_model ? train : 0), train};
  variables = config.direct_kernel ? Space{rows, train} : Space{rows + train, train, rows};
}

void KernelLane::set_trace(double trace) {
  z_squared_norm = config.direct_kernel ? square(trace) : trace;
}

bool KernelLane::serve() {
  const bool forward = request.product == Product::forward, direct = config.direct_kernel;
  for (Index i = 0; i < request.count; ++i) {
    if (forward && !direct) {
      std::copy_n(input(i), samples.length, output(i));
    } else if (!direct || (forward && config.for_final_model)) {
      std::copy_n(input(i), fold.n_train, output(i) + fold.size());
    }
  }
  return forward && !direct;
}

bool KernelLane::weight_above_noise(const double* vector, double squared_norm, double source,
                                    bool sets_direction) {
  if (config.direct_kernel)
    return OperatorLane::weight_above_noise(vector, squared_norm, source, sets_direction);
  // u' K u is only as good as eps |K| |u| times the largest that u has been. If u itself has
  // vanished the fit has converged; otherwise a small value may be real, or rounding.
  const double now = ConstVectorMap(vector + variables.dot_offset, variables.dot_length).norm(),
               start = std::sqrt(source);
  using namespace precision;
  double margin = kGramMargin;
  if (sets_direction)
    margin = config.needs_weak_directions ? kGramWeakDirectionMargin : kGramDirectionMargin;
  if (config.has_kernel()) margin = kKernelMargin;
  if (now > kConverged * start &&
      !(squared_norm / z_squared_norm > margin * now * std::max(now, start))) {
    lost_precision |= !config.has_kernel();
    return false;
  }
  return OperatorLane::weight_above_noise(vector, squared_norm, source, sets_direction);
}

bool KernelLane::score_above_noise(const double* weight, double squared_norm) {
  if (config.direct_kernel) return OperatorLane::score_above_noise(weight, squared_norm);
  // A kernel has no more stable form to fall back on, so it goes on while any digits are left.
  if (config.has_kernel()) return squared_norm > precision::kKernelScoreNoise * z_squared_norm;
  lost_precision |= !(squared_norm > precision::kSquaredResolution * z_squared_norm);
  return !lost_precision;
}

void apply_kernel(const Kernel& kernel, double gamma, Eigen::Ref<Matrix> products,
                  const Vector& row_norms, const Vector& col_norms, Team& team) {
  constexpr Index kColumns = 32;
  team.parallel_for(
      ceil_div(products.cols(), kColumns),
      [&](Index part) {
        Column scratch;
        for (Index j = part * kColumns; j < std::min(products.cols(), (part + 1) * kColumns); ++j) {
          auto column = products.col(j);
          if (kernel.kind == Kernel::rbf) {
            column.array() =
                gamma * (2 * column.array() - (row_norms.array() + col_norms[j])).min(0.0);
            exp_less_one(column, scratch);
          } else {
            column *= gamma;
            power_less_constant(column, kernel.coef0, static_cast<unsigned>(kernel.degree),
                                scratch);
          }
        }
      },
      3 * kRates.step * products.size());
}

}  // namespace latentcv
