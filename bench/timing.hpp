// The timer of the C++ benchmarks.
#pragma once

#include <algorithm>
#include <chrono>

/// The seconds of one call: the best of 9 batches that each take at least 5 ms.
template <class Call>
double seconds_of(const Call& call) {
  using Clock = std::chrono::steady_clock;
  double best = 1e9;
  for (int batch = 0, calls = 1; batch < 9;) {
    const auto start = Clock::now();
    for (int i = 0; i < calls; ++i) {
      call();
      asm volatile("" ::: "memory");  // Keeps the compiler from dropping repeated work.
    }
    const double taken = std::chrono::duration<double>(Clock::now() - start).count();
    if (taken < 5e-3) {
      calls *= 2;
    } else {
      best = std::min(best, taken / calls);
      ++batch;
    }
  }
  return best;
}
