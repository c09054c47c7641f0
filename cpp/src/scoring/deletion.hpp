// Scores with each unit deleted in turn, in time that grows no faster than a sort's. A unit is a
// fold, a group or a row.
#pragma once

#include "scoring/metrics.hpp"
#include "scoring/ranking.hpp"

namespace latentcv {

struct JackknifeScores {
  double whole = kNaN;
  Vector without;  ///< By unit.
};

/// The area under the ROC curve of the ranked values.
JackknifeScores area_without_units(const Ranking& ranking, const std::vector<char>& is_positive,
                                   Rows unit_of, Index units);

/// Spearman's correlation without each row.
Vector correlation_without_rows(const Ranking& first, const Ranking& second);

/// A metric of sums. sums_of(unit) points to that unit's, until it is called again.
///
/// Taking a unit's sums from the total would lose the digits of the rest if it were wild, so the
/// units before it are joined to those after it. Blocks keep the latter's sums small.
template <class SumsOf>
JackknifeScores metric_without_units(const MetricDefinition& metric, Index responses, Index units,
                                     SumsOf&& sums_of) {
  constexpr Index kBlock = 256;
  const Index size = metric.fixed + metric.per_response * responses,
              blocks = ceil_div(units, kBlock);
  const auto join = [&](const double* first, const double* second, double* both) {
    if (metric.merge) {
      if (both != first) std::copy_n(first, size, both);
      return metric.merge(second, responses, both);
    }
    // Most metrics have two sums, and a loop costs more than they do.
    if (size == 2) {
      const double a = first[0] + second[0], b = first[1] + second[1];
      both[0] = a, both[1] = b;
    } else {
      for (Index k = 0; k < size; ++k) both[k] = first[k] + second[k];
    }
  };
  Matrix from_block = Matrix::Zero(size, blocks + 1);
  for (Index block = blocks - 1; block >= 0; --block) {
    double* const sums = &from_block(0, block);
    from_block.col(block) = from_block.col(block + 1);
    for (Index g = block * kBlock; g < std::min(units, (block + 1) * kBlock); ++g)
      join(sums, sums_of(g), sums);
  }
  JackknifeScores scores{metric.score(from_block.data(), responses), Vector(units)};
  Matrix after(size, std::min(kBlock, units));
  Vector before = Vector::Zero(size);
  for (Index block = 0; block < blocks; ++block) {
    const Index first = block * kBlock, count = std::min(kBlock, units - first);
    after.col(count - 1) = from_block.col(block + 1);
    for (Index g = count - 1; g > 0; --g) join(&after(0, g), sums_of(first + g), &after(0, g - 1));
    for (Index g = 0; g < count; ++g) {
      join(&after(0, g), before.data(), &after(0, g));
      join(before.data(), sums_of(first + g), before.data());
    }
    for (Index g = 0; g < count; ++g)
      scores.without[first + g] = metric.score(&after(0, g), responses);
  }
  return scores;
}

}  // namespace latentcv
