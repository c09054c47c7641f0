// Sums that the lanes of one partition share. A bin is the rows of one fold.
#pragma once

#include "data/table_products.hpp"
#include "operators/operator_lane.hpp"

namespace latentcv {

/// The unweighted lanes of one partition train on unions of the same few folds. A sum over their
/// rows can then be taken once per fold, and the folds added up for each lane.
struct Bins {
  /// Whether these lanes can share sums by bins. With many folds it would take too much memory.
  static bool suit(const LaneConfig& config);

  /// The bins of the job's partition.
  explicit Bins(const Job& job);

  /// 1 for each bin that the job trains on, else 0.
  Vector included(const Job& job) const;

  /// The ascending rows of X in each fold, and last those that always train.
  std::vector<Codes> rows;
};

/// Where each run of jobs with one partition starts, and at the end their number.
std::vector<Index> partition_starts(std::span<const Job> jobs);

/// The rows that a sample vector of each job can be nonzero on. Jobs of one partition leave out the
/// same outer fold, which their products can skip.
std::vector<TableProducts::Support> find_supports(const LaneConfig& config,
                                                  std::span<const Job> jobs);

}  // namespace latentcv
