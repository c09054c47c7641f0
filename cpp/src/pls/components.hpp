// The orthonormal scores that a PLS algorithm builds up on one lane.
#pragma once

#include "operators/lane.hpp"

namespace latentcv {

/// N-CPLS's diagnostics, with one entry or column per component.
struct ModeRecord {
  std::vector<Matrix> weights;  ///< The profiles of each mode.
  std::vector<double> correlations, errors, sweeps, converged;
};

/// To add a component, write Z w to `next()` and call `accept(w)`. OPLS's orthogonal ones come
/// first.
struct Components {
  /// Makes room for `wanted` components, or as many as the rank allows.
  Components(Lane lane, Index wanted);

  const Lane lane;
  const Index capacity;
  Index count = 0;
  Index orthogonal = 0;
  /// A sample vector per component.
  Matrix scores;
  /// R of the QR factorisation Z W = scores * R, for the unit weights W.
  Matrix score_r;
  /// (q + 1, components): F't for each score t, then its weighted sum.
  Matrix y_loadings;
  /// W, for a final model.
  Matrix weights;
  /// For a final model: Z't for the first `known_loadings` scores, which it need not find again.
  Matrix loadings;
  Index known_loadings = 0;
  ModeRecord modes;
  /// False if an iteration was cut short.
  bool converged = true;
  /// For a final model that eliminates: all the variables, best first.
  Codes order;

  double* next() { return scores.col(count).data(); }
  /// Orthonormalises `next()`, which is Z times the unit `weight`, and keeps it. Returns false if
  /// only rounding is new in it.
  bool accept(const double* weight);
  const double* newest() const { return scores.col(count - 1).data(); }
  /// Offers Z't for the newest score, which must stay in the model.
  void keep_loading(const double* loading);
  /// F't for the newest score.
  auto newest_y_loadings() const { return y_loadings.col(count - 1).head(y_loadings.rows() - 1); }
};

/// Orthonormalises the variable vector in column `count` of `basis` against those before it.
/// Returns false if only rounding is left. It is Z'u for a u of squared norm `source`, and
/// `may_depend` says that it can follow exactly from the others.
bool extend_basis(Lane lane, Matrix& basis, Index count, double source, bool may_depend = false);

}  // namespace latentcv
