// The default gamma of a kernel.
#pragma once

#include "operators/operator_lane.hpp"

namespace latentcv {

/// The model's own gamma, or by default one over the `total_variance` of the `columns` scaled
/// variables. Their mean variance is rounded to a power of 4, so that most folds share a kernel.
double kernel_gamma(const Kernel& kernel, double total_variance, Index columns);

/// The total variance of a fold's unscaled training rows, given the weighted means of their squared
/// norms and of their inner products. It reads X if the difference of those has too few digits.
double variance_from_gram(const LaneConfig& config, const Fold& fold, double mean_square,
                          double mean_product, Team& team);

/// The gamma of each job, for lanes that are not scaled.
std::vector<double> job_gammas(const LaneConfig& config, std::span<const Job> jobs, Team& team);

}  // namespace latentcv
