#include "operators/gamma.hpp"

#include <cmath>

#include "operators/operator.hpp"
#include "operators/scaling.hpp"

namespace latentcv {
namespace {

// For a wide X, where a product with its Gram matrix costs less than one with X.
void variances_by_gram(const LaneConfig& config, std::span<const Fold* const> folds,
                       double* variances, Team& team) {
  const SquareMatrix& gram = config.source.x.gram(true, team);
  const Index n = gram.size(), count = std::ssize(folds);
  Matrix shares = Matrix::Zero(n, count), products;
  for (Index k = 0; k < count; ++k) {
    for (Index i = 0; i < folds[k]->n_train; ++i)
      shares(folds[k]->x_rows[i], k) = folds[k]->weight(i) / folds[k]->total;
  }
  multiply_tall(n, {gram.data(), gram.stride()}, shares, products, team);
  const Vector diagonal = gram.map().diagonal();
  for (Index k = 0; k < count; ++k) {
    variances[k] = variance_from_gram(config, *folds[k], shares.col(k).dot(diagonal),
                                      shares.col(k).dot(products.col(k).head(n)), team);
  }
}

}  // namespace

double kernel_gamma(const Kernel& kernel, double total_variance, Index columns) {
  if (kernel.gamma > 0) return kernel.gamma;
  const auto count = static_cast<double>(columns);
  if (!(total_variance > 0)) return 1 / count;
  // Designed data can have a mean variance of exactly 2, where rounding must not decide.
  constexpr double kOffBoundary = 1e-6;
  const double power = std::floor(std::log2(total_variance / count) / 2 + 0.5 + kOffBoundary);
  return std::ldexp(1 / count, -2 * static_cast<int>(power));
}

double variance_from_gram(const LaneConfig& config, const Fold& fold, double mean_square,
                          double mean_product, Team& team) {
  const double variance = mean_square - mean_product;
  if (precision::kMostCancellation * variance > mean_square)
    return variance * fold.total / std::max(fold.total - 1, 1.0);
  Vector shift;
  return scale_fold(config, fold, config.source.x.table, shift, team).columns.total_variance;
}

std::vector<double> job_gammas(const LaneConfig& config, std::span<const Job> jobs, Team& team) {
  const Predictors& x = config.source.x;
  std::vector<double> values(jobs.size(), config.kernel->gamma);
  if (config.kernel->gamma > 0) return values;
  const bool wide = x.table.cols > x.table.rows;
  std::optional<TableProducts> products;
  if (!wide) products.emplace(x.table, x.shift(true), true, team);
  constexpr Index kAtOnce = 4 * kStrip;
  for (Index first = 0; first < std::ssize(jobs); first += kAtOnce) {
    const Index count = std::min(kAtOnce, std::ssize(jobs) - first);
    std::vector<Fold> folds(count);
    std::vector<const Fold*> listed(count);
    team.for_each_fit(
        count, [&](Index k) { listed[k] = &(folds[k] = config.fold(jobs[first + k])); },
        3 * kRates.step * x.table.rows * count);
    if (wide) {
      variances_by_gram(config, listed, &values[first], team);
    } else {
      scale_folds(
          config, jobs.subspan(first, count), listed, *products, team,
          [&](Index k, Scaled scaled) { values[first + k] = scaled.columns.total_variance; });
    }
    team.checkpoint();
  }
  for (double& value : values) value = kernel_gamma(*config.kernel, value, x.table.cols);
  return values;
}

}  // namespace latentcv
