// Reading the arrays of a fitted PLS model.
#pragma once

#include "data/table.hpp"
#include "model/state.hpp"
#include "pls/predictor.hpp"
#include "scoring/calibration.hpp"

namespace latentcv {

struct Preprocessing {
  explicit Preprocessing(const StateView& state, Index cols = -1)
      : mean(state_view(state, "x_mean", cols, 1).data(), state_view(state, "x_mean").rows()),
        factor(state_view(state, "x_factor", mean.size(), 1).data(), mean.size()) {}
  ConstVectorMap mean, factor;
};

ScoreRegression regression_of(const StateView& state);

/// The map of a calibrated model with `count` components.
Calibration calibration_of(const StateView& state, Index count, Index classes);

/// Maps the last `count` columns of `x_scores` to orthonormal scores.
Matrix predictive_basis(const StateView& state, Index count);

/// Responses or class scores, as a function of the first orthonormal scores.
struct LinearForm {
  /// Responses or 0/1 columns, LDA's class scores, or a calibrated model's logits.
  enum Kind { values, lda, logits };

  Matrix slopes;  ///< (count, responses)
  Vector intercepts;
};

LinearForm linear_form(const StateView& state, const ScoreRegression& regression, Index count,
                       LinearForm::Kind kind);

/// (outputs, variables): the weights on X less its mean that equal the (count, outputs) `slopes` on
/// the first columns of `x_scores`.
Array<double> raw_weights(const StateView& state, const Matrix& slopes);

/// A bad value in X makes its row of a product huge or NaN, which saves a pass to look for one.
bool may_hide_bad_values(const Eigen::Ref<const Matrix>& products);

/// Throws CellError at such a value.
void check_rows(const Eigen::Ref<const Matrix>& products, const Table& x, Team& team);

}  // namespace latentcv
