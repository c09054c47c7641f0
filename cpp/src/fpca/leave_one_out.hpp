// FPCA on folds of one curve each. One decomposition serves all the folds of a partition.
#pragma once

#include "fpca/family.hpp"

namespace latentcv::fpca {

/// Whether the run leaves out one curve at a time, and these options let its folds share.
bool leaves_one_out(const Source& source, const Fpca& options, const Workload& workload);

/// Fits the `members`, which share their decomposition. `refits` gets the outer folds of a nested
/// run, and any fold that would lose digits.
std::unique_ptr<Learner> leave_one_out_learner(const Source& source, std::span<const Model> models,
                                               std::vector<Index> members, const Workload& workload,
                                               std::unique_ptr<Learner> refits);

}  // namespace latentcv::fpca
