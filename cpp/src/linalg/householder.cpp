#include "linalg/householder.hpp"

#include <cmath>

#include "support/packets.hpp"

namespace latentcv {
namespace {

// The columns of a band have one length, and their reflections are applied together.
constexpr Index kReflections = 8;
// This many columns, with their factors, fit in the vector registers.
constexpr int kGroup = std::min<int>(kPacket, kRegisters >= 32 ? 4 : 2);

constexpr Index band_end(Index j) { return (j / kReflections + 1) * kReflections; }

// Replaces x with the vector u for which I - u u' leaves only the last entry of x, and returns what
// it leaves there. The matrix has been scaled to entries of at most 1.
double make_reflection(VectorMap x) {
  constexpr double kNegligible = 1e-200;
  double& last = x[x.size() - 1];
  const double others = simd::row_dot(x.data(), x.data(), x.size() - 1);
  if (others < kNegligible) {
    const double kept = last;
    x.setZero();
    return kept;
  }
  const double norm = std::sqrt(others + square(last)), after = -std::copysign(norm, last);
  last -= after;
  x *= 1 / std::sqrt(norm * std::abs(last));
  return after;
}

}  // namespace

// From the last column to the first, so that what is left always starts on a packet. Reflecting
// both sides subtracts v w' + w v', which waits for the next step's pass over the matrix.
TridiagonalForm::TridiagonalForm(const Eigen::Ref<const Matrix>& symmetric)
    : diagonal_(symmetric.cols()), off_diagonal_(symmetric.cols() - 1) {
  const Index size = symmetric.cols(), length = band_end(size - 1),
              room = length * (length + kReflections) / 2;
  VectorMap values(values_.reserve(room), room);
  values.setZero();
  for (Index j = 0; j < size; ++j)
    std::copy_n(symmetric.col(j).data(), std::min(size, padded(j + 1)), column(j));
  // Reflections square the entries.
  const double largest = values.cwiseAbs().maxCoeff(), scale = largest > 0 ? largest : 1;
  values /= scale;

  const Buffer vectors(3 * length);
  std::fill_n(vectors.data(), 3 * length, 0.0);
  double *v = vectors.data(), *w = v + length, *next = w + length;
  for (Index j = size - 1;; --j) {
    const Index reach = padded(j + 1);
    double* const u = column(j);
    for (Index i = 0; i < reach; ++i) u[i] -= v[i] * w[j] + w[i] * v[j];
    diagonal_[j] = scale * u[j];
    std::fill(u + j, u + reach, 0.0);
    if (j == 0) break;
    off_diagonal_[j - 1] = scale * make_reflection({u, j});
    v[j] = w[j] = 0;
    update_and_multiply(j, v, w, u, next);
    const double half = simd::row_dot(u, next, padded(j)) / 2;
    for (Index i = 0; i < j; ++i) v[i] = u[i], w[i] = next[i] - half * u[i];
  }
  overlaps_.setZero(kReflections, length);
  for (Index j = 0; j < size; ++j) {
    for (Index k = j + 1; k < band_end(j); ++k)
      overlaps_(k % kReflections, j) = simd::row_dot(column(j), column(k), band_end(j));
  }
}

// The bands before that of column j have lengths of 8, 16 and so on up to `first`.
double* TridiagonalForm::column(Index j) const {
  const Index length = band_end(j), first = length - kReflections;
  return values_.data() + first * length / 2 + (j - first) * length;
}

// A -= v w' + w v', and then out = A u, for the first `size` rows and columns. The three vectors
// are zero beyond those.
void TridiagonalForm::update_and_multiply(Index size, const double* v, const double* w,
                                          const double* u, double* out) const {
  using namespace simd;
  for (Index first = 0; first < size; first += kPacket) {
    PacketSquare dots;
    for (Index group = 0; group < kPacket; group += kGroup) {
      const Index j = first + group, length = band_end(j);
      double* const entries = column(j);
      Packet less_v[kGroup], less_w[kGroup], own_u[kGroup], sums[kGroup];
      unroll<kGroup>([&](int c) {
        less_v[c] = all(-v[j + c]), less_w[c] = all(-w[j + c]), own_u[c] = all(u[j + c]);
        sums[c] = all(0);
      });
      // What the square on the diagonal adds to `out` is overwritten below, as `sums` has it too.
      for (Index i = 0; i <= first; i += kPacket) {
        const Packet part_v = load_once(v + i), part_w = load_once(w + i),
                     part_u = load_once(u + i);
        Packet total = ploadu<Packet>(out + i);
        unroll<kGroup>([&](int c) {
          double* const place = entries + c * length + i;
          const Packet part =
              pmadd(part_v, less_w[c], pmadd(part_w, less_v[c], ploadu<Packet>(place)));
          pstoreu(place, part);
          total = pmadd(part, own_u[c], total);
          sums[c] = pmadd(part, part_u, sums[c]);
        });
        pstoreu(out + i, total);
      }
      unroll<kGroup>([&](int c) { dots.packet[group + c] = sums[c]; });
    }
    pstoreu(out + first, sum_each(dots));
  }
}

void TridiagonalForm::times(const double* in, double* __restrict out) const {
  const Index last = diagonal_.size() - 1;
  const double *diagonal = diagonal_.data(), *off = off_diagonal_.data();
  for (Index i = 1; i < last; ++i)
    out[i] = off[i - 1] * in[i - 1] + diagonal[i] * in[i] + off[i] * in[i + 1];
  out[0] = diagonal[0] * in[0] + (last > 0 ? off[0] * in[1] : 0);
  if (last > 0) out[last] = off[last - 1] * in[last - 1] + diagonal[last] * in[last];
}

// A strip of rows at a time. Two products apply the reflections of a band, once the rows' part
// along each has been corrected for those that come before it.
void TridiagonalForm::rotate(Eigen::Ref<Matrix> rows) const {
  using namespace simd;
  const Index size = diagonal_.size();
  const Buffer room(kStrip * (size + kReflections));
  Eigen::Map<Matrix> strip(room.data(), kStrip, size);
  double* const along = room.data() + kStrip * size;
  for (Index top = 0; top < rows.rows(); top += kStrip) {
    const Index count = std::min(kStrip, rows.rows() - top);
    strip.bottomRows(kStrip - count).setZero();
    strip.topRows(count) = rows.middleRows(top, count);
    for (Index end = band_end(size - 1); end > 0; end -= kReflections) {
      const Index first = end - kReflections, reach = std::min(end, size);
      multiply(count, kReflections, reach, {strip.data(), kStrip}, {column(first), 1, end},
               {along, kStrip});
      for (Index c = kReflections - 1; c >= 0; --c) {
        for (Index i = 0; i < count; i += kPacket) {
          Packet sum = ploadu<Packet>(along + c * kStrip + i);
          for (Index k = kReflections - 1; k > c; --k)
            sum = pmadd(all(overlaps_(k, first + c)), ploadu<Packet>(along + k * kStrip + i), sum);
          pstoreu(along + c * kStrip + i, psub(all(0), sum));
        }
      }
      multiply(count, reach, kReflections, {along, kStrip}, {column(first), end, 1},
               {strip.data(), kStrip}, Write::add);
    }
    rows.middleRows(top, count) = strip.topRows(count);
  }
}

}  // namespace latentcv
