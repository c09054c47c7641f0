// Reading a few neighbouring values of a table as doubles.
#pragma once

#include "support/simd.hpp"

namespace latentcv {

/// Eigen 3.4's own cast goes one value at a time, while compilers make one instruction of this
/// loop.
template <int Width, class T>
LATENTCV_INLINE Eigen::Array<double, Width, 1> widen(const T* values) {
  if constexpr (std::is_same_v<T, double>) {
    return Eigen::Array<double, Width, 1>::Map(values);
  } else {
    Eigen::Array<double, Width, 1> wide;
    for (int i = 0; i < Width; ++i) wide.data()[i] = values[i];
    return wide;
  }
}

}  // namespace latentcv
