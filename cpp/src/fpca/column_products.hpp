// Weighted inner products of a few short columns. A matrix product would spend longer on setting up
// than on these sums, and would also make the half that symmetry gives.
#pragma once

#include "linalg/gemm.hpp"

namespace latentcv::fpca {

/// Adds to out[k] the sum of first * second * column k, for `count` columns. `rows` is a whole
/// number of packets.
template <int Width = 8>
LATENTCV_INLINE void add_products(Index rows, const double* first, const double* second,
                                  Columns<const double> columns, Index count, double* out) {
  using namespace simd;
  for (; count >= Width; count -= Width, columns.data += Width * columns.stride, out += Width) {
    Packet sums[Width];
    unroll<Width>([&](int k) { sums[k] = pset1<Packet>(0); });
    for (Index i = 0; i < rows; i += kPacket) {
      const Packet weights = pmul(ploadu<Packet>(first + i), ploadu<Packet>(second + i));
      unroll<Width>([&](int k) {
        sums[k] = pmadd(weights, ploadu<Packet>(columns.data + k * columns.stride + i), sums[k]);
      });
    }
    unroll<Width>([&](int k) { out[k] += predux(sums[k]); });
  }
  if constexpr (Width > 1) {
    if (count > 0) add_products<Width - 1>(rows, first, second, columns, count, out);
  }
}

/// Adds columns' diag(weights) columns to the lower triangle of `out`, which has `count`
/// columns.
inline void add_weighted_square(Index rows, const double* weights, Columns<const double> columns,
                                Index count, Columns<double> out) {
  for (Index j = 0; j < count; ++j) {
    const double* const own = columns.data + j * columns.stride;
    add_products(rows, weights, own, {own, columns.stride}, count - j,
                 out.data + j * out.stride + j);
  }
}

}  // namespace latentcv::fpca
