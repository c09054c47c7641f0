#include "fpca/downdate.hpp"

#include <cmath>

namespace latentcv::fpca {
namespace {

// Each leading eigenvalue keeps at least 1 - this share of itself, and so loses two digits at most.
constexpr double kMostLeverage = 0.99;
// A step of this share of its distance from the nearest pole leaves the root exact to rounding.
constexpr double kLastStep = 1e-9;
constexpr int kMostRootSteps = 200;

// Solves 1 = sum of weights / (values - root), between two neighbouring values.
class SecularEquation {
 public:
  SecularEquation(const Vector& values, const Vector& removed)
      : values_(values), weights_(removed.array().square()) {}

  // The inverses of values - root, for the root just under values[k]. Roots are measured from the
  // nearer end of their interval, so that these differences keep all their digits.
  const Eigen::ArrayXd* solve(Index k) {
    const bool is_last = k + 1 == values_.size();
    const double half = (values_[k] - (is_last ? 0 : values_[k + 1])) / 2;
    poles_ = values_.array() - values_[k];
    double root = -half, low = -2 * half, high = 0;
    Sums sums = evaluate(k, root);
    if (sums.excess > 0 && !is_last) {
      poles_ = values_.array() - values_[k + 1];
      root = high = half, low = 0;
    }
    for (int step = 0; step < kMostRootSteps; ++step) {
      (sums.excess > 0 ? high : low) = root;
      const double next = improved(sums, root, poles_[k], is_last ? -2 * half : poles_[k + 1]);
      const bool is_done = std::abs(next - root) <= kLastStep * std::abs(root);
      root = is_done || (next > low && next < high) ? next : (low + high) / 2;
      if (is_done) return &(inverses_ = (poles_ - root).inverse());
      sums = evaluate(k, root);
    }
    return nullptr;
  }

 private:
  struct Sums {
    double excess;        // The sum less 1, which rises with the root.
    double upper, lower;  // Its slope, from the poles on each side.
  };

  Sums evaluate(Index k, double root) {
    inverses_ = (poles_ - root).inverse();
    const auto slopes = weights_ * inverses_ * inverses_;
    return {(weights_ * inverses_).sum() - 1, slopes.head(k + 1).sum(),
            slopes.tail(poles_.size() - k - 1).sum()};
  }

  // The root of c + a / (top - x) + b / (bottom - x), which has the same value and slopes. One of
  // `top` and `bottom` is 0.
  static double improved(const Sums& sums, double root, double top, double bottom) {
    const double up = top - root, down = bottom - root, other = top + bottom;
    const double c = sums.excess - sums.upper * up - sums.lower * down;
    // In units of the other pole, which keeps the squares in range.
    const double a = sums.upper * up * (up / other), b = sums.lower * down * (down / other);
    const double near = top == 0 ? a : b, middle = c + a + b;
    const double radical = std::copysign(std::sqrt(square(middle) - 4 * c * near), other);
    return other *
           (middle * radical > 0 ? 2 * near / (middle + radical) : (middle - radical) / (2 * c));
  }

  const Vector& values_;
  const Eigen::ArrayXd weights_;
  Eigen::ArrayXd poles_, inverses_;
};

}  // namespace

std::optional<Eigenpairs> downdated_eigenpairs(const Vector& values, Vector removed, Index count) {
  if (!((removed.array().square() / values.array()).head(count).sum() <= kMostLeverage)) return {};
  // An entry of 0 would put a root on its pole. This change is less than the entry's rounding.
  for (Index k = 0; k < std::min(count + 1, values.size()); ++k) {
    const double least = 0.01 * kEpsilon * std::sqrt(values[k]);
    if (std::abs(removed[k]) < least) removed[k] = least;
  }
  SecularEquation equation(values, removed);
  Eigenpairs pairs{Vector(count), Matrix(values.size(), count)};
  for (Index k = 0; k < count; ++k) {
    const Eigen::ArrayXd* const inverses = equation.solve(k);
    if (!inverses) return {};
    pairs.values[k] = values[k] - 1 / (*inverses)[k];
    pairs.vectors.col(k) = removed.array() * *inverses;
    pairs.vectors.col(k) *= 1 / pairs.vectors.col(k).norm();
  }
  return pairs;
}

}  // namespace latentcv::fpca
