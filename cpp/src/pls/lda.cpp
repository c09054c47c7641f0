#include "pls/lda.hpp"

#include <cmath>

#include "linalg/cholesky.hpp"

namespace latentcv {
namespace {

// The ridge on the scatter within classes, as a share of its mean diagonal entry.
constexpr double kRidge = 1e-8;

// Whether the leading block of `matrix` plus a ridge is definite. `factor` gets its Cholesky
// factor.
bool factorise(const Matrix& matrix, Index size, double ridge, Matrix& factor) {
  for (Index j = 0; j < size; ++j) {
    for (Index i = j; i < size; ++i) factor(i, j) = matrix(i, j);
    factor(j, j) += ridge;
  }
  return cholesky(factor.topLeftCorner(size, size)) == size;
}

}  // namespace

Discriminant::Discriminant(const ScoreRegression& regression)
    : offsets(regression.class_totals.size()), regression_(regression) {
  const Index size = regression.components(), classes = regression.class_totals.size();
  const double total = regression.class_totals.sum();
  const auto present = static_cast<double>((regression.class_totals.array() > 0).count());
  means_.resize(size, classes);
  priors_.resize(classes);
  for (Index g = 0; g < classes; ++g) {
    const double weight = regression.class_totals[g];
    means_.col(g) = regression.class_mean(g);
    priors_[g] = weight > 0 ? std::log(weight / total) : kAbsent;
  }
  freedom_ = std::max(1.0, total - present);
  slopes_.resize(size, classes);
  collinear_ = classes == 2 && regression.score_r.size() == 0 && regression.score_sums.isZero(0);
  if (collinear_) return;
  if (regression.score_r.size()) {
    means_ = regression.score_r.transpose() * means_;
    within_ = regression.score_r.transpose() * regression.score_r;
  } else {
    within_.setIdentity(size, size);
  }
  for (Index g = 0; g < classes; ++g) {
    for (Index j = 0; j < size; ++j)
      within_.col(j) -= regression.class_totals[g] * means_(j, g) * means_.col(g);
  }
  within_ /= freedom_;
  factor_.resize(size, size);
}

void Discriminant::fit(Index count) {
  count_ = count;
  const auto means = means_.topRows(count);
  // The scatter between two classes of centred, orthonormal scores has one direction. Their means
  // lie along it, so they are eigenvectors of the scatter within, and no system need be solved.
  double between = 0;
  for (Index g = 0; collinear_ && g < 2; ++g)
    between += regression_.class_totals[g] * means.col(g).squaredNorm();
  const double trace = collinear_ ? (static_cast<double>(count) - between) / freedom_
                                  : within_.diagonal().head(count).sum();
  const double scale = trace > 0 && std::isfinite(trace) ? trace / static_cast<double>(count) : 1;
  const double along = (1 - between) / freedom_;
  // A perfect fit leaves only rounding within the classes, which a larger ridge always outweighs.
  double ridge = kRidge * scale;
  for (double step = 100;
       collinear_ ? !(along + ridge > 0) : !factorise(within_, count, ridge, factor_); step = 10) {
    if (!std::isfinite(ridge *= step))
      throw FitError("The scores are not finite, so LDA cannot be fitted.");
  }
  for (Index g = 0; g < offsets.size(); ++g) {
    auto slope = slopes_.col(g).head(count);
    slope = means.col(g) * (collinear_ ? 1 / (along + ridge) : 1);
    if (!collinear_) solve_cholesky(factor_, slope);
    offsets[g] = priors_[g] - slope.dot(means.col(g)) / 2;
    if (regression_.score_r.size())
      slope = (regression_.score_r.topLeftCorner(count, count) * slope).eval();
  }
}

}  // namespace latentcv
