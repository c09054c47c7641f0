#pragma once

#include "operators/operator.hpp"

namespace latentcv {

/// What the models of a view ask of each lane.
struct ProductCounts {
  double adjoints = 0;  ///< Vectors through Z', the responses included.
  double forwards = 0;
  /// Those of the forwards that are asked for at once.
  double batched = 0;
  /// Leading directions to be found among several responses.
  double directions = 0;
  /// A weight must be laid out as the columns of X are.
  bool needs_columns = false;
  /// Sample vectors must list the rows, to full precision.
  bool needs_rows = false;
};

struct Choice {
  std::string name;
  std::unique_ptr<Operator> op;
};

/// The operator that is estimated to be fastest, followed by ever more stable ones for the lanes
/// that it doubts. Throws TooLargeError if none fits in memory.
std::vector<Choice> choose_operators(const LaneConfig& config, const ProductCounts& counts,
                                     const Workload& workload);

}  // namespace latentcv
