#include "pls/readout.hpp"

namespace latentcv {
namespace {

const std::string kMap = "readout", kWeights = "readout_weights";
// Up to this many outputs are found straight from X, without the scores.
constexpr Index kMostDirectOutputs = 4;

bool uses_lda(const Model& model, Index classes) {
  return classes > 0 && model.decision == Decision::lda;
}

// (count + 1, padded outputs): the slopes on `x_scores`, and then the intercepts.
Array<double> make_map(const Model& model, const StateView& state, Index count, Index outputs) {
  const ScoreRegression regression = regression_of(state);
  const LinearForm::Kind kind = model.is_calibrated() ? LinearForm::logits
                                : uses_lda(model, regression.class_totals.size())
                                    ? LinearForm::lda
                                    : LinearForm::values;
  const auto [slopes, intercepts] = linear_form(state, regression, count, kind);
  const Matrix basis = predictive_basis(state, regression.components()).topLeftCorner(count, count);
  Array<double> array({count + 1, padded(outputs)});
  Eigen::Map<RowMatrix> map(array.values.data(), count + 1, padded(outputs));
  if (basis.isDiagonal(0)) {
    map.topLeftCorner(count, outputs) = basis.diagonal().asDiagonal() * slopes.rightCols(outputs);
  } else {
    map.topLeftCorner(count, outputs) = basis * slopes.rightCols(outputs);
  }
  map.row(count).head(outputs) = intercepts.tail(outputs);
  return array;
}

Table table_of(ConstRowMap array) {
  return Table::row_major(array.data(), array.rows(), array.cols());
}

}  // namespace

bool Readout::suits(const Model& model, const StateView& state) {
  if (model.decide) return false;
  const ConstRowMap totals = state_view(state, "class_totals", -1, 1);
  return !uses_lda(model, totals.rows()) || (totals.array() > 0).all();
}

Readout::Readout(const Model& model, const StateView& state, Index count)
    : outputs_(state_view(state, "y_mean", -1, 1).rows()) {
  if (outputs_ == 2 && uses_lda(model, state_view(state, "class_totals").rows())) outputs_ = 1;
  const bool is_direct =
      outputs_ <= kMostDirectOutputs && !std::holds_alternative<KernelPls>(model.method);
  if (const auto kept = state.find(kMap); kept != state.end() && kept->second.rows == count + 1) {
    map_ = table_of(state_view(state, kMap, count + 1, padded(outputs_)));
    if (is_direct) weights_ = table_of(state_view(state, kWeights, outputs_));
    return;
  }
  const Array<double>& map = own_[kMap] = make_map(model, state, count, outputs_);
  map_ = Table::row_major(map.values.data(), map.shape[0], map.shape[1]);
  if (!is_direct) return;
  const ConstRowMap rows(map.values.data(), count, map.shape[1]);
  const Array<double>& weights = own_[kWeights] = raw_weights(state, rows.leftCols(outputs_));
  weights_ = Table::row_major(weights.values.data(), outputs_, weights.shape[1]);
}

}  // namespace latentcv
