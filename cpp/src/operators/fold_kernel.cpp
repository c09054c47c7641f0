#include "operators/fold_kernel.hpp"

#include "linalg/factorisations.hpp"
#include "operators/gamma.hpp"
#include "operators/kernel_lane.hpp"
#include "operators/scaling.hpp"

namespace latentcv {
namespace {

Vector training_shares(const Fold& fold) {
  return (fold.weights.size() ? fold.weights : Vector::Ones(fold.n_train)) / fold.total;
}

// Centres every row and column on the training rows, and returns the means that it removed.
Vector centre_both_ways(Eigen::Ref<Matrix> matrix, const Fold& fold) {
  const Index train = fold.n_train;
  const Vector shares = training_shares(fold);
  Vector means = matrix.leftCols(train) * shares;
  const double grand = means.head(train).dot(shares);
  for (Index j = 0; j < matrix.cols(); ++j)
    matrix.col(j).array() -= means.array() + (means[j] - grand);
  return means;
}

}  // namespace

FoldKernel::FoldKernel(const LaneConfig& config, const Fold& fold, const FoldOptions& options,
                       Team& team) {
  const Predictors& x = config.source.x;
  const Index train = fold.n_train, rows = fold.size(), p = x.table.cols;
  double variance = 0;
  if (options.from_gram) {
    const auto all = x.gram(config.centred(), team).map();
    matrix = SquareMatrix(rows, team);
    for (Index j = 0; j < rows; ++j) matrix.map().col(j) = all.col(fold.x_rows[j])(fold.x_rows);
    if (config.has_kernel() && config.kernel->gamma == 0) {
      const auto training = matrix.map().topLeftCorner(train, train);
      const Vector shares = training_shares(fold);
      variance = variance_from_gram(config, fold, shares.dot(training.diagonal()),
                                    shares.dot(training * shares), team);
    }
  } else {
    Vector shift;
    columns = scale_fold(config, fold, x.table, shift, team).columns;
    matrix =
        gram_matrix({x.table, columns.mean.data(), columns.factor.data()}, fold.x_rows, 0, p, team);
    variance = columns.total_variance;
    if (!config.for_final_model) columns = {};
  }
  auto values = matrix.map();
  auto used = values.leftCols(train);
  const auto weighted_trace = [&] {
    double sum = 0;
    for (Index i = 0; i < train; ++i) sum += fold.weight(i) * std::abs(values(i, i));
    return sum;
  };
  if (config.has_kernel()) {
    if (options.from_gram && config.centred() && config.has_kernel(Kernel::poly))
      centre_both_ways(used, fold);
    const Vector norms = values.diagonal();
    apply_kernel(*config.kernel, kernel_gamma(*config.kernel, variance, p), used, norms,
                 norms.head(train), team);
  }
  trace = weighted_trace();
  lost_precision = options.from_gram && loses_precision_in_shared_matrix(config, fold, trace);
  if (config.centred_scores()) kernel_means = centre_both_ways(used, fold);
  trace = std::max(trace, weighted_trace());
  if (fold.weights.size()) {
    const Vector roots = fold.weights.cwiseSqrt();
    used.array().rowwise() *= roots.transpose().array();
    used.topRows(train).array().colwise() *= roots.array();
  }
  if (!options.tridiagonal) return;

  Tridiagonal form = tridiagonalise(used.topRows(train));
  rotation.setZero(padded(train), train);
  rotation.topRows(train) = form.q.transpose();
  scored.setZero(padded(rows - train), train);
  scored.topRows(rows - train).noalias() = used.bottomRows(rows - train) * form.q;
  diagonal = std::move(form.diagonal);
  off_diagonal = std::move(form.off_diagonal);
  matrix = {};
}

}  // namespace latentcv
