#include "scoring/ranking.hpp"

#include <algorithm>
#include <cmath>

namespace latentcv {

Ranking::Ranking(const Eigen::Ref<const Vector>& values) : sorted_(values.size()) {
  // Predictions spread smoothly, so sorting them into equal intervals first leaves little to
  // compare.
  const Index count = values.size();
  if (count == 0) return;
  Vector finite = values.unaryExpr(
      [](double value) { return std::abs(value) <= 1e300 ? value : std::copysign(1e300, value); });
  const double lowest = finite.minCoeff(), range = finite.maxCoeff() - lowest;
  const double density = range > 1e-290 ? (2 * count - 1) / range : 0;
  std::vector<Index> ends(2 * count + 1);
  const auto interval = [&](Index i) { return static_cast<Index>((finite[i] - lowest) * density); };
  for (Index i = 0; i < count; ++i) ++ends[interval(i) + 1];
  const Index fullest = *std::ranges::max_element(ends);
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  for (Code i = 0; i < count; ++i) sorted_[ends[interval(i)]++] = {finite[i], i};

  constexpr Index kCrowded = 24;
  for (Index i = 0, start = 0; fullest > kCrowded && start < count; start = ends[i++]) {
    if (ends[i] - start <= kCrowded) continue;
    std::ranges::sort(std::span(sorted_).subspan(start, ends[i] - start), {}, &Item::value);
  }
  for (Index i = 1; i < count; ++i) {
    const Item item = sorted_[i];
    Index j = i;
    for (; j > 0 && sorted_[j - 1].value > item.value; --j) sorted_[j] = sorted_[j - 1];
    sorted_[j] = item;
  }
}

Vector Ranking::centred_ranks(Index first, Index last) const {
  const Index count = std::ssize(sorted_);
  const auto takes_part = [&](Index i) {
    return int{sorted_[i].position < first} | int{sorted_[i].position >= last};
  };
  Vector ranks(count);
  double below = -0.5 * static_cast<double>(count - (last - first));
  for (Index start = 0, end; start < count; start = end) {
    double tied = takes_part(start);
    for (end = start + 1; end < count && sorted_[end].value == sorted_[start].value; ++end) {
      tied += takes_part(end);
    }
    for (Index i = start; i < end; ++i) ranks[sorted_[i].position] = below + tied / 2;
    below += tied;
  }
  ranks.segment(first, last - first).setZero();
  return ranks;
}

}  // namespace latentcv
