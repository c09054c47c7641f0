// A counting sort of positions by their codes.
#pragma once

#include <algorithm>

#include "latentcv/types.hpp"

namespace latentcv {

/// One more than the largest code.
inline Index count_codes(std::span<const Code> codes) {
  Code largest = -1;
  for (Code code : codes) largest = std::max(largest, code);
  return Index{largest} + 1;
}

/// The positions that hold each code, ascending. Bucket 0 is that of the code `lowest`, and lower
/// codes are left out.
class Buckets {
 public:
  Buckets() : starts_(1) {}
  explicit Buckets(std::span<const Code> codes, Code lowest = 0)
      : starts_(count_codes(codes) - lowest + 1) {
    if (!codes.empty() && codes[0] >= lowest &&
        std::ranges::adjacent_find(codes, std::not_equal_to()) == codes.end()) {
      // Counting would wait on one counter all the way.
      positions_.resize(codes.size());
      std::iota(positions_.begin(), positions_.end(), 0);
      std::fill(starts_.begin() + codes[0] - lowest + 1, starts_.end(),
                static_cast<Code>(codes.size()));
      return;
    }
    for (Code code : codes) {
      if (code >= lowest) ++starts_[code - lowest + 1];
    }
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    positions_.resize(starts_.back());
    Codes next = starts_;
    for (Code i = 0; i < std::ssize(codes); ++i) {
      if (codes[i] >= lowest) positions_[next[codes[i] - lowest]++] = i;
    }
  }

  Index size() const { return std::ssize(starts_) - 1; }
  std::span<const Code> operator[](Index code) const { return range(code, code + 1); }
  /// The positions of the codes first..last-1, by code.
  std::span<const Code> range(Index first, Index last) const {
    return {positions_.data() + starts_[first], positions_.data() + starts_[last]};
  }

 private:
  Codes starts_;
  Codes positions_;
};

}  // namespace latentcv
