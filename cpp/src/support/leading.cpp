#include "support/leading.hpp"

#include <cmath>

#include "support/product.hpp"
#include "support/random.hpp"

namespace latentcv {
namespace {

constexpr Index kLargestSquared = 48;

Leading of_two(double a, double b, double d) {
  const double half = (a - d) / 2, radius = std::hypot(half, b);
  Vector vector(2);
  if (half >= 0) {
    vector << half + radius, b;
  } else {
    vector << b, radius - half;
  }
  const double norm = std::hypot(vector[0], vector[1]);
  if (!(norm > 0)) return {a, Vector::Unit(2, 0)};
  return {(a + d) / 2 + radius, vector / norm};
}

// Each squaring doubles the exponent of the gap, so even near ties take few steps.
Leading by_squaring(const Matrix& symmetric) {
  const Index size = symmetric.rows(), stride = padded(size);
  double trace = symmetric.trace();
  if (!(trace > 0)) return {0, Vector::Unit(size, 0)};
  Matrix power = Matrix::Zero(stride, size), next(stride, size);
  power.topRows(size) = symmetric / trace;
  // With a trace of 1, what the trace of the square lacks is twice the other eigenvalues.
  for (int step = 0; step < 60; ++step) {
    multiply(size, size, size, {power.data(), stride}, {power.data(), 1, stride},
             {next.data(), stride});
    trace = next.topRows(size).trace();
    power.swap(next);
    power *= 1 / trace;
    if (trace > 0.95) break;
  }
  Index largest;
  power.diagonal().maxCoeff(&largest);
  Vector vector = power.col(largest).head(size), image(size);
  // The others are now under 7e-4, and shrink by that factor in each product.
  for (int step = 0; step < 5; ++step) {
    image.noalias() = power.topRows(size) * vector;
    vector.swap(image);
  }
  vector.normalize();
  image.noalias() = symmetric * vector;
  return {vector.dot(image), std::move(vector)};
}

// The top pair of a tridiagonal matrix with entries of order 1. Laguerre's iteration descends to
// the eigenvalue from above, where value * I - T is definite and its factors are stable.
Leading of_tridiagonal(const Vector& diagonal, const Vector& off) {
  const Index size = diagonal.size();
  double value = diagonal.maxCoeff() + 2 * off.maxCoeff() + 1e-3;
  Vector pivots(size), trial(size);
  for (double candidate = value, last_step = 0;;) {
    double slope = 0, bend = 0, first = 0, second = 0;
    Index i = 0;
    for (; i < size; ++i) {
      const double coupling = i > 0 ? square(off[i - 1]) / trial[i - 1] : 0;
      trial[i] = candidate - diagonal[i] - coupling;
      if (!(trial[i] > 0)) break;
      bend = coupling * (bend - 2 * square(slope)) / trial[i];
      slope = (1 + coupling * slope) / trial[i];
      first += slope;
      second += square(slope) - bend;
    }
    if (i < size) {
      // Rounding took the step just past the eigenvalue.
      last_step = std::max(2 * last_step, 4 * kEpsilon * value);
      if ((candidate += last_step) < value) continue;
      break;
    }
    value = candidate;
    pivots = trial;
    const double spread = std::sqrt(std::max(0.0, (size - 1) * (size * second - square(first))));
    const double step = size / (first + spread);
    if (!(step > 1e-13 * value)) break;
    candidate = value - step * (1 - 1e-7);
  }
  Vector vector = Vector::Ones(size);
  for (int step = 0; step < 3; ++step) {
    for (Index i = 1; i < size; ++i) vector[i] += off[i - 1] / pivots[i - 1] * vector[i - 1];
    vector[size - 1] /= pivots[size - 1];
    for (Index i = size - 2; i >= 0; --i)
      vector[i] = (vector[i] + off[i] * vector[i + 1]) / pivots[i];
    vector.normalize();
  }
  return {value, std::move(vector)};
}

Leading by_lanczos(const Matrix& symmetric) {
  const Index size = symmetric.cols();
  Matrix basis(size, std::min<Index>(size, 64));
  Vector diagonal(size), off(size), next(size), overlap;
  Random random(0);
  for (double& entry : next) entry = random.uniform() - 0.5;
  basis.col(0) = next.normalized();
  double scale = 0;
  for (Index steps = 1;; ++steps) {
    const auto known = basis.leftCols(steps);
    next.noalias() = symmetric.selfadjointView<Eigen::Lower>() * known.col(steps - 1);
    if (steps == 1) scale = next.stableNorm();
    if (!(scale > 0) || !next.allFinite()) return {0, Vector::Unit(size, 0)};
    next /= scale;
    diagonal[steps - 1] = known.col(steps - 1).dot(next);
    next -= diagonal[steps - 1] * known.col(steps - 1);
    if (steps > 1) next -= off[steps - 2] * known.col(steps - 2);
    overlap.noalias() = known.transpose() * next;
    next.noalias() -= known * overlap;
    off[steps - 1] = next.norm();
    const bool complete = steps == size || off[steps - 1] < 1e-13;
    if (complete || steps % 4 == 0) {
      const Leading top = of_tridiagonal(diagonal.head(steps), off.head(steps));
      if (complete || off[steps - 1] * top.vector[steps - 1] < 1e-14 * top.value) {
        return {top.value * scale, (known * top.vector).normalized()};
      }
    }
    if (steps == basis.cols()) basis.conservativeResize(size, std::min(size, 2 * steps));
    basis.col(steps) = next / off[steps - 1];
  }
}

}  // namespace

Leading leading_eigenpair(const Matrix& symmetric) {
  const Index size = symmetric.cols();
  if (size == 1) return {symmetric(0, 0), Vector::Ones(1)};
  if (size == 2) return of_two(symmetric(0, 0), symmetric(1, 0), symmetric(1, 1));
  return size > kLargestSquared ? by_lanczos(symmetric) : by_squaring(symmetric);
}

Matrix symmetric_product(const Eigen::Ref<const Matrix>& left,
                         const Eigen::Ref<const Matrix>& right) {
  const Index size = left.cols(), stride = skewed(size);
  Matrix product(size, size);
  if (size <= 2 * kPacket) {
    for (Index j = 0; j < size; ++j) {
      for (Index i = j; i < size; ++i)
        product(i, j) = product(j, i) = left.col(i).dot(right.col(j));
    }
    return product;
  }
  constexpr Index kRows = 192;
  Matrix sums = Matrix::Zero(stride, size),
         turned = Matrix::Zero(stride, std::min(kRows, left.rows()));
  for (Index first = 0; first < left.rows(); first += kRows) {
    const Index depth = std::min(kRows, left.rows() - first);
    turned.topLeftCorner(size, depth) = left.middleRows(first, depth).transpose();
    for (Index row = 0; row < size; row += kStrip) {
      multiply(std::min(kStrip, size - row), std::min(size, row + kStrip), depth,
               {&turned(row, 0), stride}, {right.data() + first, 1, right.outerStride()},
               {&sums(row, 0), stride}, Write::add);
    }
  }
  return product = sums.topRows(size).selfadjointView<Eigen::Lower>();
}

Leading leading_right(const Eigen::Ref<const Matrix>& matrix) {
  if (matrix.cols() <= matrix.rows()) return leading_eigenpair(symmetric_product(matrix, matrix));
  const Matrix transposed = matrix.transpose();
  const Leading left = leading_eigenpair(symmetric_product(transposed, transposed));
  return {left.value, (transposed * left.vector).normalized()};
}

}  // namespace latentcv
