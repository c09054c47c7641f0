#include "linalg/leading_eigenpair.hpp"

#include <cmath>

#include "linalg/gemm.hpp"

namespace latentcv {
namespace {

constexpr Index kLargestSquared = 48;

Eigenpair of_two(double a, double b, double d) {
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
Eigenpair by_squaring(const Matrix& symmetric) {
  const Index size = symmetric.rows(), stride = padded(size);
  double trace = symmetric.trace();
  if (!(trace > 0)) return {0, Vector::Unit(size, 0)};
  static_assert(kLargestSquared % kPacket == 0);
  alignas(64) double room[2][kLargestSquared * kLargestSquared];
  double *power = room[0], *next = room[1];
  const auto entries = [&] { return Eigen::Map<Matrix>(power, stride, size); };
  entries().setZero();
  entries().topRows(size) = symmetric * (1 / trace);
  trace = 1;
  const auto times_power = [&](Index cols, const double* in, double* out) {
    multiply(size, cols, size, {power, stride}, {in, 1, stride}, {out, stride});
  };
  for (int step = 0; step < 60; ++step) {
    times_power(size, power, next);
    std::swap(power, next);
    // What the new trace lacks of the old one's square is twice the other eigenvalues' share.
    const double before = std::exchange(trace, entries().trace());
    const bool is_clear = trace > 0.95 * square(before);
    if (trace < 1e-20) entries() *= 1 / std::exchange(trace, 1);
    if (is_clear) break;
  }
  Index largest;
  entries().diagonal().maxCoeff(&largest);
  // The others are now under 7e-4, and shrink by that factor in each product.
  const double* image = power + largest * stride;
  for (int step = 0; step < 5; ++step) {
    times_power(1, image, next + step % 2 * stride);
    image = next + step % 2 * stride;
  }
  Eigenpair top{0, ConstVectorMap(image, size).normalized()};
  for (Index j = 0; j < size; ++j) top.value += top.vector[j] * symmetric.col(j).dot(top.vector);
  return top;
}

}  // namespace

Eigenpairs leading_eigenpairs(const Matrix& symmetric, Index count) {
  const Index size = symmetric.cols();
  Team alone(1, {});
  const PackedSymmetric packed(
      size, [&](Index j, double* out) { std::copy_n(&symmetric(j, j), size - j, out + j); }, alone);
  return resolved_eigenpairs(packed, {}, count, {packed.diagonal()}, alone);
}

Eigenpair leading_eigenpair(const Matrix& symmetric) {
  const Index size = symmetric.cols();
  if (size == 1) return {symmetric(0, 0), Vector::Ones(1)};
  if (size == 2) return of_two(symmetric(0, 0), symmetric(1, 0), symmetric(1, 1));
  if (size <= kLargestSquared) return by_squaring(symmetric);
  const Eigenpairs top = leading_eigenpairs(symmetric, 1);
  if (top.count() == 0) return {0, Vector::Unit(size, 0)};
  return {top.values[0], top.vectors};
}

Matrix symmetric_product(const Eigen::Ref<const Matrix>& left,
                         const Eigen::Ref<const Matrix>& right) {
  const Index size = left.cols(), stride = padded_stride(size);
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

Eigenpair leading_right(const Eigen::Ref<const Matrix>& matrix) {
  if (matrix.cols() <= matrix.rows()) return leading_eigenpair(symmetric_product(matrix, matrix));
  const Matrix transposed = matrix.transpose();
  const Eigenpair left = leading_eigenpair(symmetric_product(transposed, transposed));
  return {left.value, (transposed * left.vector).normalized()};
}

}  // namespace latentcv
