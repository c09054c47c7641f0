#include "operators/operator_lane.hpp"

#include <cmath>

namespace latentcv {
namespace {

void centre(Eigen::Ref<Vector> column, const Fold& fold, double& mean) {
  mean = (fold.weights.size() ? column.dot(fold.weights) : column.sum()) / fold.total;
  column.array() -= mean;
}

}  // namespace

OperatorLane::OperatorLane(const LaneConfig& config, Fold given)
    : config(config), fold(std::move(given)) {
  rank_limit = std::max<Index>(fold.n_train - config.centred_scores(), 1);
  if (!config.has_kernel()) rank_limit = std::min(rank_limit, config.source.x.table.cols);
  if ((fold.class_totals.array() > 0).count() == 1) rank_limit = 0;
  if (!config.scales_y()) return;
  summary.factors = inverse_deviations(config.source.data, fold.y_train(), fold.weights);
  summary.factors = (summary.factors.array() > 0).select(summary.factors, 1);
}

void OperatorLane::correlate(const double* score, double* out) const {
  const Index width = config.y_basis.width;
  const ConstVectorMap values(score, samples.dot_length);
  for (Index k = 0; k < width; ++k) out[k] = response.col(k).dot(values);
  out[width] = config.centred_scores() ? 0 : response.rightCols<1>().dot(values);
}

bool OperatorLane::weight_above_noise(const double*, double squared_norm, double source, bool) {
  return squared_norm / z_squared_norm > precision::kWeightNoise * source;
}

bool OperatorLane::score_above_noise(const double*, double squared_norm) {
  return squared_norm > precision::kScoreNoise * z_squared_norm;
}

void OperatorLane::scatter(const double*, double*) const {
  throw std::logic_error("This operator holds no rows.");
}

RowLane::RowLane(const LaneConfig& config, Fold given)
    : OperatorLane(config, std::move(given)), roots(fold.weights.cwiseSqrt()) {
  const ResponseBasis& y_basis = config.y_basis;
  const Index rows = fold.n_train, width = y_basis.width;
  scored = fold.n_scored();
  response.resize(rows, width + config.extras + !config.centred_scores());
  // About one of its own rows, a constant response comes out as exact zeros.
  const double* first = y_basis.row(fold.y_rows[0]);
  y_basis.gather(fold.y_train(), first, response);
  summary.mean.resize(width);
  for (Index k = 0; k < width; ++k) {
    centre(response.col(k), fold, summary.mean[k]);
    summary.mean[k] += first[k] - y_basis.origin[k];
  }
  const double* extra = config.source.data.y_extra.data();
  for (Index k = 0; k < config.extras; ++k) {
    for (Index i = 0; i < rows; ++i) {
      response(i, width + k) =
          extra[fold.y_rows[i] * config.extras + k] - extra[fold.y_rows[0] * config.extras + k];
    }
    double mean;
    centre(response.col(width + k), fold, mean);
  }
  if (!config.centred_scores()) response.rightCols<1>().setOnes();
  if (roots.size()) response.array().colwise() *= roots.array();
  if (config.scales_y())
    response.leftCols(width).array().rowwise() *= summary.factors.transpose().array();
  summary.squares = summary.variation = response.leftCols(width).squaredNorm();
  if (!y_basis.centred) {
    const Vector mean =
        config.scales_y() ? Vector(summary.mean.cwiseProduct(summary.factors)) : summary.mean;
    response.leftCols(width) += (roots.size() ? roots : Vector::Ones(rows)) * mean.transpose();
    summary.squares = response.leftCols(width).squaredNorm();
  }
  // Only their directions matter, and on F's scale their units cannot sway a decision about rank.
  for (Index k = 0; k < config.extras; ++k) {
    response.col(width + k) =
        response.col(width + k).stableNormalized() * std::sqrt(summary.squares);
  }
}

const double* RowLane::input(Index index) const {
  const Index stride = request.product == Product::cross     ? response.rows()
                       : request.product == Product::forward ? variables.length
                                                             : samples.length;
  return request.in + index * stride;
}

double* RowLane::output(Index index) const {
  return request.out + index * (request.product == Product::forward ? samples : variables).length;
}

void RowLane::scatter(const double* in, double* out) const {
  const Index count = fold.n_train;
  const ConstVectorMap values(in, count);
  const double sum = !config.centred_scores() ? 0 : roots.size() ? values.dot(roots) : values.sum();
  const double mean = sum / fold.total;
  const Code* rows = fold.x_rows.data();
  if (roots.size()) {
    for (Index i = 0; i < count; ++i) out[rows[i]] = roots[i] * (in[i] - roots[i] * mean);
  } else {
    for (Index i = 0; i < count; ++i) out[rows[i]] = in[i] - mean;
  }
}

void RowLane::gather(const double* in, double* out) const {
  const Code* rows = fold.x_rows.data();
  double* __restrict target = out;
  for (Index i = 0, size = fold.size(); i < size; ++i) target[i] = in[rows[i]];
  VectorMap train(out, fold.n_train);
  if (config.centred_scores()) {
    VectorMap(out, fold.size()).array() -=
        (roots.size() ? train.dot(fold.weights) : train.sum()) / fold.total;
  }
  if (roots.size()) train.array() *= roots.array();
}

ColumnLane::ColumnLane(const LaneConfig& config, Fold given, Index cols)
    : RowLane(config, std::move(given)) {
  variables = {cols, cols};
  samples = {fold.size() + (config.for_final_model ? cols : 0), fold.n_train};
}

void ColumnLane::apply_factors(const double* in, double* out) const {
  const ConstVectorMap values(in, variables.length);
  VectorMap target(out, variables.length);
  if (columns.factor.size()) {
    target = values.cwiseProduct(columns.factor);
  } else {
    target = values;
  }
}

void ColumnLane::finish_forward(Index index, const double* product) const {
  gather(product, output(index));
  if (config.for_final_model)
    std::copy_n(input(index), variables.length, output(index) + fold.size());
}

}  // namespace latentcv
