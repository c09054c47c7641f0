// Logistic regression, with or without Firth's penalty.
#pragma once

#include "fpca/design.hpp"
#include "fpca/whitener.hpp"
#include "latentcv/status.hpp"

namespace latentcv::fpca {

/// Logistic regressions of one response on the first columns of a design, by Newton's method.
class Logistic {
 public:
  /// `y` is 1 on the training rows of the second class, and 0 on the others.
  Logistic(const Design& design, const Vector& y, bool firth, Team& team);

  /// Fits one column for each of the `coefficients`, which hold the start and then the estimate.
  /// Returns ok, separated or diverged.
  ///
  /// Without Firth's penalty, convergence proves that an estimate exists: it excludes
  /// quasi-complete separation too, which a test on the deviance lets through.
  Status fit(Eigen::Ref<Vector> coefficients);

 private:
  bool has_converged(double longest, double last) const;
  Columns<const double> part(Index first) const;
  void aim(const double* step);
  double advance(double length);
  void find_firth_step(bool new_hessian);
  void add_firth_sums(Index first, Index rows, bool for_hessian, Matrix& sums) const;
  void factor_hessian();

  const Design& design_;
  const bool firth_;
  Team& team_;
  /// By padded training row. A margin is the log odds of the row's own class, and its residual is
  /// y - P.
  Vector signs_, margins_, moves_, variances_, residuals_;

  Index size_ = 0;
  Vector step_;
  Matrix sums_;
  Whitener information_;
  bool is_definite_ = false;
  Matrix firth_sums_;
  /// Of Firth's Hessian, in the coordinates that whiten the information matrix.
  Whitener hessian_;
};

}  // namespace latentcv::fpca
