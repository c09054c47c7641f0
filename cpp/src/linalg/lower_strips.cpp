#include "linalg/lower_strips.hpp"

#include "support/packets.hpp"

namespace latentcv {
namespace {

constexpr Index kStripEntriesPerTask = 1 << 18;
// How many entries ahead to prefetch. The processor's own prefetching does not look far enough to
// keep the memory busy.
constexpr Index kAhead = 768;

// Adds the product with the strip at row `top`. Its first `mirrored` columns also stand for their
// image above the diagonal.
void add_strip_product(const double* entries, Index top, Index cols, Index mirrored,
                       const double* in, double* out) {
  using namespace simd;
  // Odd and even columns have sums of their own, or each addition would wait for the one before.
  Packet own[3], sums[2][3];
  unroll<3>([&](int i) {
    own[i] = ploadu<Packet>(in + top + i * kPacket);
    sums[0][i] = sums[1][i] = all(0);
  });
  const auto add_column = [&](Index j, Packet* to) {
    Packet dot = all(0);
    unroll<3>([&](int i) {
      prefetch(entries + j * kStrip + i * kPacket + kAhead);
      const Packet column = load_once(entries + j * kStrip + i * kPacket);
      to[i] = pmadd(column, all(in[j]), to[i]);
      dot = pmadd(column, own[i], dot);
    });
    return dot;
  };
  Index j = 0;
  for (; j < mirrored; j += kPacket) {
    PacketSquare dots;
    unroll<kPacket>([&](int c) { dots.packet[c] = add_column(j + c, sums[c % 2]); });
    pstoreu(out + j, padd(ploadu<Packet>(out + j), sum_each(dots)));
  }
  for (; j + 1 < cols; j += 2) add_column(j, sums[0]), add_column(j + 1, sums[1]);
  if (j < cols) add_column(j, sums[0]);
  unroll<3>([&](int i) {
    double* const target = out + top + i * kPacket;
    pstoreu(target, padd(ploadu<Packet>(target), padd(sums[0][i], sums[1][i])));
  });
}

}  // namespace

LowerStrips::LowerStrips(Index rows, Index cols, Buffer room)
    : rows_(rows), cols_(cols), starts_(1), values_(std::move(room)) {
  for (Index top = 0; top < rows; top += kStrip)
    starts_.push_back(starts_.back() + kStrip * std::min(cols, top + kStrip));
  values_.reserve(starts_.back() + kAhead);
  // Products read the rows that pad the last strip.
  std::fill(values_.data() + starts_[strips() - 1], values_.data() + starts_.back(), 0.0);
}

LowerStrips::Strip LowerStrips::strip(Index index) const {
  const Index top = index * kStrip;
  return {values_.data() + starts_[index], std::min(kStrip, rows_ - top),
          std::min(cols_, top + kStrip), Eigen::OuterStride<>(kStrip)};
}

Vector LowerStrips::diagonal() const {
  Vector entries(cols_);
  for (Index j = 0; j < cols_; ++j) entries[j] = strip(j / kStrip)(j % kStrip, j);
  return entries;
}

Vector LowerStrips::times(Index rows, const Eigen::Ref<const Vector>& vector, Team& team) const {
  const Index count = ceil_div(rows, kStrip);
  Vector in = Vector::Zero(count * kStrip);
  in.head(cols_) = vector;
  Matrix out(in.size(), 1);
  // Each task has a sum of its own, so their number must not depend on the threads.
  const Index tasks = std::clamp<Index>(starts_[count] / kStripEntriesPerTask / 2 * 2, 1, 64);
  team.parallel_sum(
      tasks, out,
      [&](Index task, Matrix& part) {
        for (Index index = task; index < count; index += tasks) {
          const Index top = index * kStrip;
          const Strip own = strip(index);
          add_strip_product(own.data(), top, own.cols(), top < cols_ ? top : 0, in.data(),
                            part.data());
        }
      },
      kRates.stream * starts_[count]);
  return out.col(0).head(rows);
}

Matrix LowerStrips::below_times(const Matrix& vectors, Team& team) const {
  const Index first = cols_ / kStrip, count = strips() - first;
  Matrix out(count * kStrip, vectors.cols());
  team.parallel_for(
      count,
      [&](Index i) {
        multiply(kStrip, out.cols(), cols_, {strip(first + i).data(), kStrip},
                 {vectors.data(), 1, cols_}, {out.data() + i * kStrip, out.rows()});
      },
      (kRates.stream + 2 * kRates.flop * out.cols()) * out.rows() * cols_);
  return out.middleRows(cols_ - first * kStrip, rows_ - cols_);
}

void LowerStrips::expand(Eigen::Ref<Matrix> out, Team& team) const {
  team.parallel_for(
      strips(),
      [&](Index index) {
        const Index top = index * kStrip;
        const Strip own = strip(index);
        out.block(top, 0, own.rows(), own.cols()) = own;
        if (top < cols_) {
          transpose(own.cols() - top, top, {own.data(), kStrip}, {&out(0, top), out.outerStride()});
        }
      },
      kRates.copy * rows_ * cols_);
}

}  // namespace latentcv
