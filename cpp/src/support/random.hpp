// A random generator that gives the same numbers on every platform.
#pragma once

#include <initializer_list>
#include <utility>

#include "latentcv/types.hpp"

namespace latentcv {

/// SplitMix64. The standard library's distributions and shuffle differ between platforms.
class Random {
 public:
  /// Each `path` under one seed is a stream of its own.
  explicit Random(std::uint64_t seed, std::initializer_list<Index> path = {}) : state_(seed) {
    state_ = next();
    for (Index step : path) state_ = mix(next() ^ mix(static_cast<std::uint64_t>(step) + kGolden));
  }

  static std::uint64_t mix(std::uint64_t bits) {
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9ULL;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebULL;
    return bits ^ (bits >> 31);
  }

  std::uint64_t next() { return mix(state_ += kGolden); }

  /// A number in [0, 1).
  double uniform() { return static_cast<double>(next() >> 11) * 0x1.0p-53; }

  /// Uniform on 0..bound-1, for a bound under 2^32 (Lemire's rejection method).
  Index below(Index bound) {
    const auto range = static_cast<std::uint32_t>(bound);
    while (true) {
      const std::uint64_t scaled = (next() >> 32) * range;
      const auto low = static_cast<std::uint32_t>(scaled);
      if (low >= range || low >= (0u - range) % range) return static_cast<Index>(scaled >> 32);
    }
  }

  void shuffle(std::span<Code> items) {
    for (Index i = std::ssize(items); i > 1; --i) std::swap(items[i - 1], items[below(i)]);
  }

 private:
  static constexpr std::uint64_t kGolden = 0x9e3779b97f4a7c15ULL;
  std::uint64_t state_;
};

}  // namespace latentcv
