// FPCA on many small folds, as of one curve or one group each. Every fit follows from the whole set
// of its partition, so that its time does not grow with the number of curves.
#pragma once

#include "fpca/family.hpp"

namespace latentcv::fpca {

/// What the whole sets would hold, if the run has such folds and gains by them: `basis` for all
/// their components, or `moments`.
std::optional<OperatorKind> whole_set_form(const Source& source, const Fpca& options,
                                           const Workload& workload);

/// Fits the `members`, which share their decomposition. `refits` gets the outer folds of a nested
/// run, and any fold that would lose digits.
std::unique_ptr<Learner> leave_one_out_learner(const Source& source, std::span<const Model> models,
                                               std::vector<Index> members, const Workload& workload,
                                               OperatorKind form, std::unique_ptr<Learner> refits);

}  // namespace latentcv::fpca
