// Folds with totals in place of their training rows. Listing those would make leave-one-out
// quadratic in the rows.
#pragma once

#include "plan/fold.hpp"
#include "support/buckets.hpp"

namespace latentcv {

/// The folds of one partition of one draw. Threads may share one.
class FoldSummaries {
 public:
  /// `job` is any that has this partition. Weights must not come from a function.
  FoldSummaries(const Dataset& data, const ClassWeights& class_weights, const Job& job);

  /// The rows of the plan that the job tests, ascending.
  Rows tested(const Job& job) const { return members_[job.split->fold - kUnused]; }
  /// The test rows of the folds first..last-1, by fold.
  Rows tested(Index first, Index last) const {
    return members_.range(first - kUnused, last - kUnused);
  }
  /// The job's fold with totals only. It comes from `make_fold` instead if the caller or the job
  /// `needs_rows`, or if the totals would lose digits.
  Fold fold(const Job& job, bool needs_rows) const;
  /// The factor that the model gives each class in the job's training rows.
  Eigen::ArrayXd class_factors(const Job& job) const;

 private:
  /// Sums over some rows of positive sample weight.
  struct Totals {
    WeightTotals by_class;
    /// The sum of each response and of its magnitude, for a weighted regression.
    Eigen::ArrayXd responses, magnitudes;
  };

  void add_rows(Rows rows, const Draw& draw, double sign, Totals& sums) const;
  /// The totals of the job's training rows, unless a difference would lose their digits.
  std::optional<Totals> training_totals(const Job& job) const;

  const Dataset& data_;
  const ClassWeights& class_weights_;
  Buckets members_;
  Totals trainable_;
};

}  // namespace latentcv
