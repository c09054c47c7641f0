// General matrix products (GEMM) for a thin side. Unlike Eigen's they repack nothing, and they sum
// each entry strictly in order of depth, so that a lane's bits do not depend on the lanes beside
// it. bench/kernels.cpp times both.
#pragma once

#include "support/simd.hpp"

namespace latentcv {

/// `size` rounded up to whole packets.
constexpr Index padded(Index size) { return ceil_div(size, kPacket) * kPacket; }

/// `size` rounded up to an odd number of cache lines, so that neighbouring columns use different
/// sets.
constexpr Index padded_stride(Index size) { return (ceil_div(size, 8) | 1) * 8; }

/// Columns of `padded(rows)` readable values, `stride` apart.
template <class T>
struct Columns {
  T* data;
  Index stride;
};

/// Any layout: entry (i, j) is data[i * row_stride + j * col_stride].
struct Strided {
  const double* data;
  Index row_stride;
  Index col_stride;
};

enum class Write { assign, add };

/// out (rows x cols) = or += left (rows x depth) * right (depth x cols), with the padding rows.
void multiply(Index rows, Index cols, Index depth, Columns<const double> left, Strided right,
              Columns<double> out, Write write = Write::assign);

/// Some steps of a sum, which are counted from `origin`.
struct Listed {
  Rows steps;
  Index origin = 0;

  Index size() const { return std::ssize(steps); }
  Index operator[](Index i) const { return steps[i] - origin; }
};

/// `multiply` for at most `kStrip` rows, summing only the listed columns of `left` and rows of
/// `right`.
void multiply_listed(Index rows, Index cols, Listed steps, Columns<const double> left,
                     Strided right, Columns<double> out, Write write);

/// Adds left * left' to the rows first..last-1 of `out`, in its columns before `cols`, on and below
/// the diagonal. Entries just above it may change too. `first` is a whole number of packets.
void add_lower_square(Index first, Index last, Index cols, Index depth, Columns<const double> left,
                      Columns<double> out);

/// out (cols x rows) = the transpose of `in` (rows x cols). It needs no padding, and writes none.
void transpose(Index rows, Index cols, Columns<const double> in, Columns<double> out);

/// The rows that a product handles at a time.
inline constexpr Index kStrip = 3 * kPacket;

}  // namespace latentcv
