#include "pls/y_scores.hpp"

#include "data/projection.hpp"

namespace latentcv {
namespace {

// U = [T, part] map. The part is Y less its mean, or that times `from_responses` if it is narrower.
const std::string kYPart = "y_part", kYMap = "y_score_map";

Array<double> centred_responses(const Dataset& data, const Vector& mean) {
  const Index width = mean.size();
  Array<double> centred = large_array({data.rows, width});
  for (Index k = 0; k < width; ++k) {
    const double centre = mean[k];
    double* const out = centred.values.data() + k;
    if (data.has_classes()) {
      for (Index i = 0; i < data.rows; ++i) out[i * width] = (data.labels[i] == k) - centre;
    } else {
      for (Index i = 0; i < data.rows; ++i) out[i * width] = data.y[i * width + k] - centre;
    }
  }
  return centred;
}

Array<double> projected_responses(const Dataset& data, const Vector& mean, const Matrix& weights,
                                  Team& team) {
  if (!data.has_classes()) {
    const Table y = Table::row_major(data.y.data(), data.rows, mean.size());
    const RowMatrix by_row = weights;
    return to_rows(
        project_in_place({y, mean.data()}, {by_row.data(), by_row.rows(), by_row.cols()}, team));
  }
  const Eigen::RowVectorXd centre = mean.transpose() * weights;
  const RowMatrix of_class = weights.rowwise() - centre;
  Array<double> projected = large_array({data.rows, weights.cols()});
  for (Index i = 0; i < data.rows; ++i)
    std::copy_n(of_class.data() + data.labels[i] * weights.cols(), weights.cols(),
                projected.values.data() + i * weights.cols());
  return projected;
}

}  // namespace

void keep_y_scores(const Dataset& data, const Vector& y_mean, const Matrix& from_scores,
                   const Matrix& from_responses, State& state, Team& team) {
  const Index count = from_scores.cols(), width = std::min(y_mean.size(), count);
  Matrix map(count + width, count);
  map.topRows(count) = from_scores;
  if (width == y_mean.size()) {
    state[kYPart] = centred_responses(data, y_mean);
    map.bottomRows(width) = from_responses;
  } else {
    state[kYPart] = projected_responses(data, y_mean, from_responses, team);
    map.bottomRows(width).setIdentity();
  }
  state[kYMap] = to_rows(map);
}

Array<double> y_scores(const StateView& state) {
  const ConstRowMap scores = state_view(state, "x_scores"),
                    part = state_view(state, kYPart, scores.rows());
  const ConstRowMap map = state_view(state, kYMap, scores.cols() + part.cols(), scores.cols());
  // Copies are aligned alike, so a model gives the same bits after it has been saved.
  Matrix known(scores.rows(), map.rows());
  known.leftCols(scores.cols()) = scores;
  known.rightCols(part.cols()) = part;
  return to_rows(known * Matrix(map));
}

}  // namespace latentcv
