// Held-out predictions and errors from the components of one lane.
#pragma once

#include "pls/algorithms.hpp"
#include "pls/predictor.hpp"

namespace latentcv {

/// The part of a lane's fit that its held-out rows need, in the columns of the response basis.
struct LaneFit {
  LaneFit(const Components& found, Algorithm algorithm);

  /// Call once the operator has set the scores. If training rows were scored too, keeps only
  /// their R2.
  void score_training_rows(Team& team);

  /// The regression of the original responses on the scores.
  ScoreRegression regression() const;
  /// The weighted training mean of each response or class.
  Vector training_mean() const;

  const Dataset& data;
  const ResponseBasis& y_basis;
  /// (scored rows, components).
  Scores scores;
  /// (q + 1, components): F't and the weighted sum of each score t, in the units of y.
  Matrix loadings;
  /// PLS-SVD's R of Z W = scores * R; otherwise empty.
  Matrix score_r;
  ResponseSummary summary;
  Vector class_totals;
  /// Copies of the fold's.
  Vector plain_mean, error_factors;
  Codes y_rows;
  Index n_test;
  /// R2 for each count from 0, if training rows were scored.
  Vector training_r2y;
  Status status;
};

/// The fit with the model's decision rule. Both must outlive it.
std::shared_ptr<const HeldOut> held_out(std::shared_ptr<const LaneFit> fit, const Model& model);

}  // namespace latentcv
