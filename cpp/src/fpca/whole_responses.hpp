// Least squares in each fold of a partition, from the sums of the whole set less the fold's own.
#pragma once

#include "fpca/whole_set.hpp"
#include "model/learner.hpp"

namespace latentcv::fpca {

/// The covariates and the response of one draw. Threads may share one.
class WholeResponses {
 public:
  /// `all` lists the rows of X and y that make up `curves`.
  WholeResponses(const Dataset& data, const Fold& all, const WholeSet& curves, Team& team);

  /// The regressions on up to `count` scores. Null if they would lose digits in these sums.
  std::shared_ptr<const HeldOut> fit(const Downdated& curves, const Fold& fold, Index count) const;

 private:
  /// A row for each of these rows of y: the covariates and then the response, less their means.
  Matrix deviations(Rows rows) const;
  double value(Code row, Index column) const;

  const Dataset& data_;
  const Index size_;
  /// A mean is the sum of these two, so that a constant column leaves exact zeros.
  Vector origins_, means_;
  Matrix squares_;
  /// With the curves' coordinates.
  Matrix products_;
};

}  // namespace latentcv::fpca
