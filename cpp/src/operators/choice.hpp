// Chooses the operator for a run, and those to fall back on.
#pragma once

#include "operators/cost_model.hpp"

namespace latentcv {

struct Choice {
  OperatorKind kind;
  std::unique_ptr<Operator> op;
};

/// The operator that is estimated to be fastest, followed by ever more stable ones for the lanes
/// that lose precision on it. Throws TooLargeError if none fits in memory.
std::vector<Choice> choose_operators(const LaneConfig& config, const ProductCounts& counts,
                                     const Workload& workload);

}  // namespace latentcv
