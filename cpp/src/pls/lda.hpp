// Linear discriminant analysis on PLS scores. They are orthonormal, so the class means and the
// scatter within classes follow from the regression of the class indicators, without the rows.
#pragma once

#include "pls/score_regression.hpp"

namespace latentcv {

/// The score of a class that no training row had: the log of the smallest normal double.
inline constexpr double kAbsent = -708.3964185322641;

class Discriminant {
 public:
  explicit Discriminant(const ScoreRegression& regression);

  /// Fits the first `count` scores. Class scores are then scores * slopes() + offsets.
  void fit(Index count);
  auto slopes() const { return slopes_.topRows(count_); }
  Vector offsets;

 private:
  const ScoreRegression& regression_;
  Index count_ = 0;
  double freedom_;
  bool collinear_;
  Matrix means_, within_, factor_, slopes_;
  Vector priors_;
};

}  // namespace latentcv
