// The regression of y on the PLS scores.
#pragma once

#include "support/dense.hpp"

namespace latentcv {

/// The regression of the responses or class indicators on orthonormal scores, for every prefix.
struct ScoreRegression {
  Matrix loadings;  ///< (components, responses)
  Vector intercepts;
  Vector score_sums;    ///< Weighted; zero if the scores are centred.
  Vector class_totals;  ///< Weights; empty for regression.
  /// For PLS-SVD, R of Z W = scores * R, and LDA's ridge applies to scores * R. Otherwise empty.
  Matrix score_r;

  Index components() const { return loadings.rows(); }
  /// The weighted mean scores of a class's training rows; zero if it has none.
  auto class_mean(Index g) const {
    const double weight = class_totals[g];
    return (loadings.col(g) + intercepts[g] * score_sums) * (weight > 0 ? 1 / weight : 0);
  }
};

}  // namespace latentcv
