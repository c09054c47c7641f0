// The lane of the moments operator.
#pragma once

#include "operators/moment_sums.hpp"

namespace latentcv {

/// A lane that holds only the moments of its training rows. The sample vector Z r is stored as
/// Z'Z r followed by r, so that Z' times it is a copy.
class MomentLane final : public OperatorLane {
 public:
  /// `fold` may be `totals_only`. `sums` must outlive the lane.
  MomentLane(const LaneConfig& config, const Job& job, Fold fold, const MomentLayout& layout,
             const double* sums);

  void correlate(const double* score, double* out) const override;
  bool weight_above_noise(const double* vector, double squared_norm, double source,
                          bool sets_direction) override;
  bool score_above_noise(const double* weight, double squared_norm) override;

  /// Turns rotations into weights on the shifted X, and returns what to subtract from the products.
  Eigen::RowVectorXd unscale(Eigen::Ref<Matrix> rotations) const;

 private:
  bool serve() override;

  const MomentLayout& layout_;
  const double* sums_;
  Vector totals_, sizes_;
  Matrix cross_;
};

/// Turns the rotations that the lanes' models found into scores, reading each row of X once.
/// Several lanes must score only their test rows, which `tested` lists as rows of the plan.
void score_rows(Block<MomentLane>& block, std::span<const Rows> tested, const Draw& draw,
                Team& team);

}  // namespace latentcv
