// Loops over a row in packets. Eigen's own loops treat the entries before an aligned address apart,
// so their last bits depend on where a row lies in memory. These depend only on its values.
#pragma once

#include <algorithm>

#include "support/simd.hpp"

namespace latentcv::simd {

LATENTCV_INLINE Packet all(double value) { return pset1<Packet>(value); }
/// A mask of the entries that are not NaN.
LATENTCV_INLINE Packet is_present(Packet values) { return pcmp_eq(values, values); }
/// 1 where the mask is set, and 0 elsewhere.
LATENTCV_INLINE Packet ones_where(Packet mask) { return pand(mask, all(1)); }

/// The packet whose entry i is the sum of the entries of packet i.
LATENTCV_INLINE Packet sum_each(PacketSquare square) {
  ptranspose(square);
  Packet total = square.packet[0];
  unroll<kPacket - 1>([&](int i) { total = padd(total, square.packet[i + 1]); });
  return total;
}

/// The place of a whole packet in a row.
struct WholePacket {
  Index at;

  LATENTCV_INLINE Packet load(const double* row, double = 0) const {
    return ploadu<Packet>(row + at);
  }
  LATENTCV_INLINE void store(double* row, Packet values) const { pstoreu(row + at, values); }
};

/// The place of the entries that are left at the end of a row. A load pads them with `padding`.
struct PartialPacket {
  Index at;
  Index count;

  LATENTCV_INLINE Packet load(const double* row, double padding = 0) const {
    double padded[kPacket];
    for (Index i = 0; i < kPacket; ++i) padded[i] = i < count ? row[at + i] : padding;
    return ploadu<Packet>(padded);
  }
  LATENTCV_INLINE void store(double* row, Packet values) const {
    double padded[kPacket];
    pstoreu(padded, values);
    for (Index i = 0; i < kPacket; ++i) {
      if (i < count) row[at + i] = padded[i];
    }
  }
};

/// Calls visit(place) for each packet of a row of `size` entries, in order.
template <class Visit>
LATENTCV_INLINE void for_each_packet(Index size, const Visit& visit) {
  Index at = 0;
  for (; at + kPacket <= size; at += kPacket) visit(WholePacket{at});
  if (at < size) visit(PartialPacket{at, size - at});
}

/// The sum of term(place) over a row. The term must be 0 for the padding that it asks for.
template <class Term>
LATENTCV_INLINE double sum_packets(Index size, const Term& term) {
  constexpr int kChains = 4;  // Each addition would otherwise wait for the one before.
  Packet sums[kChains] = {all(0), all(0), all(0), all(0)};
  Index at = 0;
  for (; at + kChains * kPacket <= size; at += kChains * kPacket) {
    unroll<kChains>([&](int i) { sums[i] = padd(sums[i], term(WholePacket{at + i * kPacket})); });
  }
  for (; at + kPacket <= size; at += kPacket) sums[0] = padd(sums[0], term(WholePacket{at}));
  if (at < size) sums[1] = padd(sums[1], term(PartialPacket{at, size - at}));
  return predux(padd(padd(sums[0], sums[1]), padd(sums[2], sums[3])));
}

/// Whether the mask test(place) is set anywhere in a row.
template <class Test>
LATENTCV_INLINE bool any_packet(Index size, const Test& test) {
  Packet found = all(0);
  for_each_packet(size, [&](auto place) { found = por(found, test(place)); });
  return predux(ones_where(found)) > 0;
}

inline double row_sum(const double* row, Index size) {
  return sum_packets(size, [=](auto place) { return place.load(row); });
}

inline double row_dot(const double* a, const double* b, Index size) {
  return sum_packets(size, [=](auto place) { return pmul(place.load(a), place.load(b)); });
}

}  // namespace latentcv::simd
