// One repeat of a cross-validation.
#pragma once

#include "latentcv/types.hpp"

namespace latentcv {

/// A run of consecutive splits whose held-out predictions are scored together.
struct Repeat {
  Index end = 0;  ///< The number of splits up to its last.
  /// What a variance over its folds must be multiplied by, because they test some rows more than
  /// once. It is 1 if their test sets are disjoint.
  double variance_factor = 1;
};

}  // namespace latentcv
