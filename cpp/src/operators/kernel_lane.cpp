#include "operators/kernel_lane.hpp"

#include <bit>
#include <cmath>
#include <numbers>

#include "support/packets.hpp"

namespace latentcv {
namespace {

using Column = Eigen::ArrayXd;

// exp(x) - 1 for -700 <= x <= 0, in a loop that compilers vectorise, as Eigen's expm1 is not. With
// x = k ln 2 + r it is 2^k (exp(r) - 1) + 2^k - 1, and |r| < 0.35 needs 13 terms of the series.
void exp_less_one(double* values, Index count) {
  // Adding this rounds to a whole number, and leaves its exponent field in the last bits.
  constexpr double kRounder = 0x1.8p52 + 1023;
  // ln 2 in two parts, of which the first has exact products with k.
  constexpr double kHigh = 0x1.62e42feep-1, kLow = 0x1.a39ef35793c76p-33;
  for (Index i = 0; i < count; ++i) {
    const double rounded = values[i] * std::numbers::log2e + kRounder, k = rounded - kRounder;
    const double power = std::bit_cast<double>(std::bit_cast<std::uint64_t>(rounded) << 52);
    const double r = values[i] - k * kHigh - k * kLow, r2 = r * r, r4 = r2 * r2;
    const double first = 1. / 2 + r * (1. / 6) + r2 * (1. / 24 + r * (1. / 120)),
                 second = 1. / 720 + r * (1. / 5040) + r2 * (1. / 40320 + r * (1. / 362880)),
                 third = 1. / 3628800 + r * (1. / 39916800) +
                         r2 * (1. / 479001600 + r * (1. / 6227020800));
    values[i] = power * (r + r2 * (first + r4 * (second + r4 * third))) + (power - 1);
  }
}

// Turns inner products into -gamma times squared distances, within the range of `exp_less_one`.
void to_exponents(double* products, Index count, const double* norms, double norm, double gamma) {
  using namespace simd;
  for_each_packet(count, [=](auto place) {
    const Packet product = place.load(products);
    const Packet exponent =
        pmul(all(gamma), psub(padd(product, product), padd(place.load(norms), all(norm))));
    place.store(products, pmax(pmin(exponent, all(0)), all(-700)));
  });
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

KernelLane::KernelLane(const LaneConfig& config, Fold given, bool defers_scores)
    : RowLane(config, std::move(given)),
      rows_(defers_scores ? fold.n_train : fold.size()),
      keeps_source_(config.for_final_model || defers_scores) {
  const Index train = fold.n_train;
  samples = {rows_ + (keeps_source_ ? train : 0), train};
  variables = config.direct_kernel ? Space{rows_, train} : Space{rows_ + train, train, rows_};
  if (defers_scores) scored = train;
}

void KernelLane::set_trace(double trace) {
  z_squared_norm = config.direct_kernel ? square(trace) : trace;
}

bool KernelLane::serve() {
  const bool forward = request.product == Product::forward, direct = config.direct_kernel;
  for (Index i = 0; i < request.count; ++i) {
    if (forward && !direct) {
      std::copy_n(input(i), samples.length, output(i));
    } else if (!direct || (forward && keeps_source_)) {
      std::copy_n(input(i), fold.n_train, output(i) + rows_);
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
        const Index first = part * kColumns, rows = products.rows();
        auto block = products.middleCols(first, std::min(kColumns, products.cols() - first));
        // Short columns that follow one another in memory are taken as one.
        const Index joined = products.outerStride() == rows && rows <= kStrip ? block.cols() : 1;
        Column scratch;
        for (Index j = 0; j < block.cols(); j += joined) {
          VectorMap values(block.col(j).data(), joined * rows);
          if (kernel.kind == Kernel::rbf) {
            for (Index k = j; k < j + joined; ++k)
              to_exponents(block.col(k).data(), rows, row_norms.data(), col_norms[first + k],
                           gamma);
            exp_less_one(values.data(), values.size());
          } else {
            values *= gamma;
            power_less_constant(values, kernel.coef0, static_cast<unsigned>(kernel.degree),
                                scratch);
          }
        }
      },
      3 * kRates.step * products.size());
}

}  // namespace latentcv
