// The matrix K of one fold, in one of three forms.
#pragma once

#include "linalg/householder.hpp"
#include "linalg/lower_strips.hpp"
#include "operators/operator.hpp"

namespace latentcv {

enum class FoldForm {
  lower,        ///< One triangle, for a few products with single vectors.
  dense,        ///< For products with many vectors at once.
  tridiagonal,  ///< For very many vectors, which hold their training entries in its basis Q.
};

struct FoldOptions {
  FoldForm form = FoldForm::lower;
  /// Whether each split's matrix serves every draw.
  bool shared_by_draws = false;
  /// Whether all those matrices are kept for the next batch of draws.
  bool kept = false;
  /// Whether to cut each fold's matrix from the Gram matrix of all rows.
  bool from_gram = false;
  /// Whether one pass over X finds the scales of many folds.
  bool scales_together = false;
  /// The cost of one matrix.
  double build_seconds = 0, bytes = 0;
};

/// The weighted, centred Gram or kernel matrix of one fold, from its training rows to all its rows.
struct FoldKernel {
  /// It finds the scaling of the columns itself, unless that is `known`. `room` is for `lower`.
  FoldKernel(const LaneConfig& config, const Fold& fold, const FoldOptions& options, Team& team,
             ColumnScaling known = {}, Buffer room = {});

  // These two are for the lower form, whose lanes defer their scores.

  /// out = K in, on the training rows.
  void times(const Fold& fold, const double* in, double* out, Team& team) const;
  /// The scored rows of K times the columns of `in`.
  Matrix scored_times(const Fold& fold, Matrix in, Team& team) const;

  double trace = 0;
  bool lost_precision = false;

  /// The lower form, which leaves the weights and the centring to its products.
  LowerStrips lower;
  bool centred = false;
  /// The training block in the tridiagonal form.
  TridiagonalForm tridiagonal;
  /// The dense form, or else the scored rows times Q. Its columns are padded.
  Buffer dense;
  Index stride = 0;

  ColumnScaling columns;  ///< Set for a final model.
  Vector kernel_means;    ///< The mean of each training column, before centring.
};

}  // namespace latentcv
