#pragma once

#include "operators/lane.hpp"

namespace latentcv {

/// N-CPLS's account of each component.
struct ModeRecord {
  std::vector<Matrix> weights;  ///< Per mode, a column per component.
  std::vector<double> correlations, errors, sweeps, converged;
};

/// The orthonormal scores that a model has found on one lane. OPLS's orthogonal ones come first.
struct Components {
  Components(Lane& lane, Index wanted);

  Lane& lane;
  const Index capacity;
  Index count = 0;
  Index orthogonal = 0;
  Matrix scores;
  /// Upper triangular: the images of the unit weights are scores * mixing.
  Matrix score_r;
  /// For each score t: F' t, and then its weighted sum.
  Matrix loadings;
  /// The unit weights, if the view keeps.
  Matrix weights;
  ModeRecord modes;

  /// Where to write the image of the next weight.
  double* next() { return scores.col(count).data(); }
  /// Takes that image as a score, unless nothing but rounding is new in it.
  bool accept(const double* weight);
  const double* newest() const { return scores.col(count - 1).data(); }
  auto newest_loadings() const { return loadings.col(count - 1).head(loadings.rows() - 1); }
};

/// Configurations that one run of a model serves.
struct SharedRun {
  const Model* model;
  Index components = 0;
  /// OPLS: ascending counts of orthogonal components. Otherwise one zero.
  std::vector<Index> orthogonal_counts;
};

/// Runs the recipe, and calls `done` with the position of each of its filters when `found` holds
/// that model.
Task find_components(const SharedRun& shared_run, Components& found,
                     const std::function<void(Index)>& done);

Task ncpls(const Model& model, Components& found);

/// Whether N-CPLS changes a weight by making it multilinear, for samples of this shape.
inline bool shapes_weights(const Model& model, std::span<const Index> shape) {
  return model.method == Method::ncpls && model.multilinear &&
         (shape.size() > 1 || model.orthogonalize_modes);
}

}  // namespace latentcv
