#include "linalg/gemm.hpp"

namespace latentcv {
namespace {

// Three packets by this many columns of sums, with their operands, fill the vector registers.
constexpr int kWidth = kRegisters >= 32 ? 8 : 4;
// A strip of the left side this deep stays in the first-level cache.
constexpr Index kDepth = 2400 / kStrip;

// The steps of a sum: all of them up to `count`, or some that are listed.
struct Every {
  Index count;
  Index size() const { return count; }
  Index operator[](Index step) const { return step; }
};

template <int Packets, int Width, class Steps>
LATENTCV_NO_INLINE void tile(Steps steps, Columns<const double> left, Strided right,
                             Columns<double> out, bool add) {
  using namespace simd;

  const auto place = [&](int s) {
    return out.data + s / Packets * out.stride + s % Packets * kPacket;
  };
  Packet sums[Packets * Width];
  unroll<Packets * Width>(
      [&](int s) { sums[s] = add ? ploadu<Packet>(place(s)) : pset1<Packet>(0); });
  for (Index step = 0, count = steps.size(); step < count; ++step) {
    const double* entries = left.data + steps[step] * left.stride;
    const double* factors = right.data + steps[step] * right.row_stride;
    Packet column[Packets];
    unroll<Packets>([&](int i) { column[i] = load_once(entries + i * kPacket); });
    unroll<Packets * Width>([&](int s) {
      sums[s] = pmadd(column[s % Packets], pset1<Packet>(factors[s / Packets * right.col_stride]),
                      sums[s]);
    });
  }
  unroll<Packets * Width>([&](int s) { pstoreu(place(s), sums[s]); });
}

template <class Steps, int Packets,
          int Width = (Packets == 3   ? kWidth
                       : Packets == 2 ? std::max(kWidth, 6)
                                      : 8)>
void strip(Index cols, Steps steps, Columns<const double> left, Strided right, Columns<double> out,
           bool add) {
  for (; cols >= Width; cols -= Width) {
    tile<Packets, Width>(steps, left, right, out, add);
    right.data += Width * right.col_stride;
    out.data += Width * out.stride;
  }
  if constexpr (Width > 1) {
    if (cols > 0) strip<Steps, Packets, Width - 1>(cols, steps, left, right, out, add);
  }
}

template <class Steps>
auto strip_of(Index packets) {
  const auto one = &strip<Steps, 1>, two = &strip<Steps, 2>, three = &strip<Steps, 3>;
  return packets == 3 ? three : packets == 2 ? two : one;
}

// `cols_of(row)` is the number of columns wanted from the strip that ends before that row.
template <class ColsOf>
void strips(Index first, Index last, ColsOf cols_of, Index depth, Columns<const double> left,
            Strided right, Columns<double> out, bool add) {
  const Index step =
      depth <= kDepth + kDepth / 8 ? depth : ceil_div(depth, ceil_div(depth, kDepth));
  Index done = 0;
  do {
    const Index size = std::min(step, depth - done);
    const Strided factors{right.data + done * right.row_stride, right.row_stride, right.col_stride};
    for (Index row = first; row < last;) {
      const Index remaining = ceil_div(last - row, kPacket);
      // A strip of one packet cannot hide the latency of its sums, so four go as two and two.
      const Index packets = remaining == 4 ? 2 : std::min<Index>(remaining, 3);
      strip_of<Every>(packets)(cols_of(row + packets * kPacket), {size},
                               {left.data + done * left.stride + row, left.stride}, factors,
                               {out.data + row, out.stride}, add || done > 0);
      row += packets * kPacket;
    }
    done += size;
  } while (done < depth);
}

}  // namespace

void multiply(Index rows, Index cols, Index depth, Columns<const double> left, Strided right,
              Columns<double> out, Write write) {
  strips(0, rows, [cols](Index) { return cols; }, depth, left, right, out, write == Write::add);
}

void multiply_listed(Index rows, Index cols, Listed steps, Columns<const double> left,
                     Strided right, Columns<double> out, Write write) {
  strip_of<Listed>(ceil_div(rows, kPacket))(cols, steps, left, right, out, write == Write::add);
}

void add_lower_square(Index first, Index last, Index cols, Index depth, Columns<const double> left,
                      Columns<double> out) {
  strips(
      first, last, [cols](Index end) { return std::min(cols, end); }, depth, left,
      {left.data, left.stride, 1}, out, true);
}

void transpose(Index rows, Index cols, Columns<const double> in, Columns<double> out) {
  using namespace simd;
  if (rows < kPacket || cols < kPacket) {
    for (Index i = 0; i < rows; ++i) {
      for (Index j = 0; j < cols; ++j) out.data[j + i * out.stride] = in.data[i + j * in.stride];
    }
    return;
  }
  // The last squares overlap those before them.
  for (Index col = 0; col < cols; col += kPacket) {
    for (Index row = 0; row < rows; row += kPacket) {
      const Index i = std::min(row, rows - kPacket), j = std::min(col, cols - kPacket);
      PacketSquare square;
      unroll<kPacket>(
          [&](int k) { square.packet[k] = ploadu<Packet>(in.data + i + (j + k) * in.stride); });
      ptranspose(square);
      unroll<kPacket>(
          [&](int k) { pstoreu(out.data + j + (i + k) * out.stride, square.packet[k]); });
    }
  }
}

}  // namespace latentcv
