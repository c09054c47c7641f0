#include "linalg/leading_eigenpair.hpp"

#include <cmath>

#include "linalg/eigenvector_batch.hpp"
#include "linalg/gemm.hpp"
#include "support/packets.hpp"

namespace latentcv {
namespace {

constexpr Index kLargestSquared = 48;
constexpr Index kSmallRoom = kLargestSquared * kLargestSquared;
// A tie is all that can be left after this many.
constexpr int kMostSquarings = 60;
// A square is formed this many columns at a time, from the diagonal down.
constexpr Index kBand = 8;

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

// A small symmetric matrix in borrowed room, with zeros up to whole packets in both directions.
struct SmallSquare {
  Index size;
  double* data;

  Index side() const { return padded(size); }
  double trace() const {
    double sum = 0;
    for (Index j = 0; j < size; ++j) sum += data[j * (side() + 1)];
    return sum;
  }

  // Writes the lower triangle of panel * panel', for a panel with zeros in its padding rows.
  void write_square(Index depth, Columns<const double> panel, Write write = Write::assign) const {
    for (Index first = 0; first < size; first += kBand) {
      const double* const rest = panel.data + first;
      multiply(size - first, std::min(kBand, size - first), depth, {rest, panel.stride},
               {rest, panel.stride, 1}, {data + first * (side() + 1), side()}, write);
    }
  }

  // Completes the matrix from its lower triangle.
  void mirror() const {
    std::fill(data + size * side(), data + side() * side(), 0.0);
    for (Index first = 0, next = kBand; next < size; first = next, next += kBand) {
      transpose(side() - next, kBand, {data + next + first * side(), side()},
                {data + first + next * side(), side()});
    }
  }

  // Brings a trace that is far from 1 close to it, without rounding, and returns the factor.
  double rescale(double trace) const {
    if (trace > 1e-20 && trace < 1e20) return 1;
    const double factor = std::ldexp(1.0, std::min(-std::ilogb(trace), 1000));
    VectorMap(data, size * side()) *= factor;
    return factor;
  }

  // out = a M in - b in - c out.
  void step(double a, double b, double c, const double* in, double* out) const {
    using namespace simd;
    const Index stride = side();
    for (Index i = 0; i < stride; i += kPacket) {
      constexpr int kChains = std::min<int>(kPacket, 4);
      Packet sums[kChains];
      unroll<kChains>([&](int k) { sums[k] = all(0); });
      for (Index j = 0; j < size; j += kChains) {
        unroll<kChains>([&](int k) {
          sums[k] = pmadd(ploadu<Packet>(data + (j + k) * stride + i), all(in[j + k]), sums[k]);
        });
      }
      unroll<kChains - 1>([&](int k) { sums[0] = padd(sums[0], sums[k + 1]); });
      const Packet rest =
          pmadd(all(b), ploadu<Packet>(in + i), pmul(all(c), ploadu<Packet>(out + i)));
      pstoreu(out + i, psub(pmul(all(a), sums[0]), rest));
    }
  }
};

// Multiplies the column with the largest diagonal entry by Chebyshev's polynomials for the interval
// from 0 to `rest`, which holds all the eigenvalues but the first, which is at least `first`. Those
// leave only the first eigenvector to grow. Returns null if the column held too little of it.
const double* filtered_column(const SmallSquare& power, double first, double rest, double* room) {
  constexpr double kGrowth = 2e15, kLeastGrowth = 1e14;
  const Index side = power.side();
  Index largest = 0;
  for (Index j = 1; j < power.size; ++j) {
    if (power.data[j * (side + 1)] > power.data[largest * (side + 1)]) largest = j;
  }
  // The column is M times a unit vector, whose other parts are under `rest`.
  double *now = room, *before = room + side;
  std::copy_n(power.data + largest * side, side, before);
  std::fill_n(now, side, 0.0);
  const double slope = 2 / rest, place = slope * first - 1;
  power.step(slope, 1, 0, before, now);
  for (double grown = place, last = 1; grown * first < kGrowth * rest;) {
    power.step(2 * slope, 2, 1, now, before);
    std::swap(now, before);
    last = std::exchange(grown, 2 * place * grown - last);
  }
  return simd::row_dot(now, now, side) > square(kLeastGrowth * rest) ? now : nullptr;
}

// Each squaring doubles the exponent of the gap, so even near ties take few steps. `fill` sets the
// matrix, and may use the `kSmallRoom` values that it gets with it.
template <class Fill>
Eigenpair by_squaring(Index size, const Fill& fill) {
  static_assert(kLargestSquared % kBand == 0);
  alignas(64) double room[3][kSmallRoom], vectors[3 * kLargestSquared];
  const SmallSquare given{size, room[0]};
  fill(given, room[1]);
  double trace = given.trace();
  if (!(trace > 0)) return {0, Vector::Unit(size, 0)};
  const double factor = given.rescale(trace);
  trace *= factor;
  // A squaring costs as much as size / 2 products with a vector, so small ones go further.
  // The filter takes over from this purity.
  const double clear = size > 16 ? 0.55 : 0.98;
  const Index side = given.side();
  const double* found = nullptr;
  SmallSquare power = given;
  for (int step = 0; !found; ++step) {
    // The trace of the square, over the square of the trace, bounds the first eigenvalue's share.
    const double next_trace = simd::row_dot(power.data, power.data, size * side),
                 purity = std::min(next_trace / square(trace), 1.0);
    if (purity > clear) {
      const double share = (1 + std::sqrt(2 * purity - 1)) / 2;
      found = filtered_column(power, share * trace, (1 - share + 1e-9) * trace, vectors);
    }
    if (!found && step == kMostSquarings) {
      Index largest;
      Eigen::Map<Matrix>(power.data, side, size).diagonal().maxCoeff(&largest);
      found = power.data + largest * side;
    }
    if (found) break;
    const SmallSquare next{size, room[1 + step % 2]};
    next.write_square(size, {power.data, side});
    next.mirror();
    power = next;
    trace = next_trace * power.rescale(next_trace);
  }
  const double squared_norm = simd::row_dot(found, found, side);
  double* const image = vectors + 2 * side;
  std::fill_n(image, side, 0.0);
  given.step(1 / squared_norm, 0, 0, found, image);
  return {simd::row_dot(found, image, side) / factor,
          ConstVectorMap(found, size) * (1 / std::sqrt(squared_norm))};
}

// A call of memcpy would take longer. The last packet overlaps the one before it.
LATENTCV_INLINE void copy_short(const double* in, Index size, double* out) {
  using namespace simd;
  for (Index i = 0; size < kPacket && i < size; ++i) out[i] = in[i];
  for (Index next = 0; size >= kPacket && next < size; next += kPacket) {
    const Index i = std::min(next, size - kPacket);
    pstoreu(out + i, ploadu<Packet>(in + i));
  }
}

// Writes the lower triangle of M M', given M, or of M' M if `turned`. `panel` has `kSmallRoom`.
void write_square_of(const Eigen::Ref<const Matrix>& matrix, bool turned, const SmallSquare& square,
                     double* panel) {
  using namespace simd;
  const Index size = square.size, side = square.side(), depth = matrix.size() / size,
              most = kSmallRoom / side, stride = matrix.outerStride();
  for (Index first = 0; first < depth; first += most) {
    const Index count = std::min(most, depth - first);
    for (Index j = 0; j < count; ++j) {
      double* const out = panel + j * side;
      pstoreu(out + side - kPacket, all(0));
      if (!turned) copy_short(matrix.data() + (first + j) * stride, size, out);
    }
    if (turned) transpose(count, size, {matrix.data() + first, stride}, {panel, side});
    square.write_square(count, {panel, side}, first == 0 ? Write::assign : Write::add);
  }
}

// The leading pair of the same square.
Eigenpair leading_of_square(const Eigen::Ref<const Matrix>& matrix, bool turned) {
  const Index size = turned ? matrix.cols() : matrix.rows();
  if (size <= 2 || size > kLargestSquared || (turned && size < kPacket)) {
    if (turned) return leading_eigenpair(symmetric_product(matrix, matrix));
    Matrix transposed(matrix.cols(), size);
    transpose(size, matrix.cols(), {matrix.data(), matrix.outerStride()},
              {transposed.data(), transposed.rows()});
    return leading_eigenpair(symmetric_product(transposed, transposed));
  }
  return by_squaring(size, [&](const SmallSquare& square, double* panel) {
    write_square_of(matrix, turned, square, panel);
    square.mirror();
  });
}

// Completes a pair from its right vector if `turned`, and else from its left one.
SingularPair complete_pair(const Eigen::Ref<const Matrix>& matrix, bool turned, Vector known) {
  Vector other = turned ? Vector(matrix * known) : Vector(matrix.transpose() * known);
  other.normalize();
  if (turned) return {std::move(other), std::move(known)};
  return {std::move(known), std::move(other)};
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
  if (size <= kLargestSquared) {
    return by_squaring(size, [&](const SmallSquare& square, double*) {
      Eigen::Map<Matrix>(square.data, square.side(), square.side())
          .setZero()
          .topLeftCorner(size, size) = symmetric;
    });
  }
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
    transpose(depth, size, {left.data() + first, left.outerStride()}, {turned.data(), stride});
    for (Index row = 0; row < size; row += kStrip) {
      multiply(std::min(kStrip, size - row), std::min(size, row + kStrip), depth,
               {&turned(row, 0), stride}, {right.data() + first, 1, right.outerStride()},
               {&sums(row, 0), stride}, Write::add);
    }
  }
  return product = sums.topRows(size).selfadjointView<Eigen::Lower>();
}

Eigenpair leading_right(const Eigen::Ref<const Matrix>& matrix) {
  if (matrix.cols() <= matrix.rows()) return leading_of_square(matrix, true);
  const Eigenpair left = leading_of_square(matrix, false);
  return {left.value, (matrix.transpose() * left.vector).normalized()};
}

SingularPair leading_singular_pair(const Eigen::Ref<const Matrix>& matrix) {
  const bool turned = matrix.cols() <= matrix.rows();
  return complete_pair(matrix, turned, leading_of_square(matrix, turned).vector);
}

void leading_singular_pairs(Index rows, Index cols, std::span<const SingularTask> tasks) {
  const bool turned = cols < rows;
  const Index size = std::min(rows, cols), count = std::ssize(tasks);
  const Buffer room(kSmallRoom + padded(size) * size);
  const SmallSquare square{size, room.data() + kSmallRoom};
  const auto matrix = [&](Index i) {
    return Eigen::Map<const Matrix>(tasks[i].matrix, rows, cols);
  };
  EigenvectorBatch batch(size);
  for (Index first = 0; first < count; first += kPacket) {
    // Spare places repeat the last matrix.
    for (Index k = 0; k < kPacket; ++k) {
      if (first + k < count) write_square_of(matrix(first + k), turned, square, room.data());
      batch.set(k, {square.data, square.side()});
    }
    batch.solve();
    for (Index i = first; i < std::min(count, first + kPacket); ++i) {
      // A tie has many answers, and a fold must take the one that a single fit would.
      *tasks[i].pair = batch.tied(i - first)
                           ? leading_singular_pair(matrix(i))
                           : complete_pair(matrix(i), turned, batch.vector(i - first));
    }
  }
}

}  // namespace latentcv
