// The speeds of one core, from which every estimate of time is made.
#pragma once

#include "support/simd.hpp"

namespace latentcv {

/// Seconds per unit of work. They decide which operator runs and which loops get threads.
struct MachineRates {
  double flop;          ///< One operation in a large matrix product.
  double short_flop;    ///< One operation on short vectors.
  double stream;        ///< One value read for a product with a single vector.
  double copy;          ///< One value moved.
  double step;          ///< One turn of a scalar loop that follows an index.
  double kernel_entry;  ///< One entry of a radial kernel.
  double call;          ///< One small allocation with the set-up of a loop.
};

/// bench/rates.cpp fits these to a machine. They are compiled in rather than measured at run time,
/// because the operator decides a result's last bits, and those must repeat.
inline constexpr MachineRates kRates{.flop = kPacket > 4 ? 1.3e-11 : 2.4e-11,
                                     .short_flop = 7e-11,
                                     .stream = 1.6e-10,
                                     .copy = 4e-10,
                                     .step = 1e-9,
                                     .kernel_entry = 2.5e-9,
                                     .call = 1e-7};

}  // namespace latentcv
