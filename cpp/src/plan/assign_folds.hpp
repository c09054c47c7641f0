// Shuffled k-fold assignment, with groups and strata.
#pragma once

#include "support/parallel.hpp"
#include "support/random.hpp"

namespace latentcv {

struct FoldAssignment {
  Codes folds;      ///< One per row.
  Index count = 0;  ///< The number of folds, none of them empty.
  Index units = 0;  ///< Groups, or rows without groups.
};

/// Shuffles rows, or whole groups, into `count` folds that are as even as possible in size and in
/// each stratum. `groups` and `strata` have one code per row, with gaps allowed, or are empty.
/// Unless `by_size`, large groups do not go first, which gives more variety and less balance.
FoldAssignment assign_folds(Index rows, Index count, Rows groups, Rows strata, Random random,
                            Team& team, bool by_size = true);

}  // namespace latentcv
