#pragma once

#include "pls/algorithms.hpp"
#include "pls/predictor.hpp"

namespace latentcv {

/// What a lane's predictive components leave behind, in the steering's columns.
struct LaneFit {
  LaneFit(const Components& found, Algorithm algorithm);

  /// Call once the operator has set the scores. If training rows were scored too, keeps only what
  /// they say of R2.
  void score_training_rows(Team& team);

  /// In the original responses.
  ScoreRegression regression() const;
  /// Weighted, as the fit is.
  Vector training_mean() const;

  const Dataset& data;
  const ResponseBasis& y_basis;
  /// Of the scored rows.
  Scores scores;
  /// As in `Components`, but in the units of y.
  Matrix loadings;
  Matrix score_r;
  ResponseSummary summary;
  Vector class_totals;
  /// As in `Fold`.
  Vector plain_mean, error_factors;
  Codes y_rows;
  Index n_test;
  /// For each count from 0, if training rows were scored.
  Vector training_r2y;
  Status status;
};

/// The fit with the model's decision rule. Both must outlive it.
std::shared_ptr<const HeldOut> held_out(std::shared_ptr<const LaneFit> fit, const Model& model);

}  // namespace latentcv
