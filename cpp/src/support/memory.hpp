#pragma once

#include <memory>
#include <string>

#include "latentcv/types.hpp"

namespace latentcv {

/// The bytes that one stage of a run aims to stay within.
inline constexpr double kBudget = 32e6;

/// Throws TooLargeError unless the process could hold `bytes` more. The message reads
/// "<what> would need <size> of memory, ... <advice>".
void require_memory(double bytes, const std::string& what, const std::string& advice);

/// Uninitialised doubles that start on a cache line.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(Index size) { reserve(size); }

  /// Room for `size` values. Growing discards the contents.
  double* reserve(Index size);
  double* data() const { return start_; }

 private:
  std::unique_ptr<char[]> storage_;
  double* start_ = nullptr;
  Index capacity_ = 0;
};

}  // namespace latentcv
