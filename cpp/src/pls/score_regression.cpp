#include "pls/score_regression.hpp"

#include <cmath>

namespace latentcv {
namespace {

// The log of the smallest normal double: the score of a class that no training row had.
constexpr double kAbsent = -708.3964185322641;

// L D L' of the leading block plus a ridge, with 1 / D on the diagonal and D L' above it. Written
// out, as Eigen's set-up costs several times the arithmetic at these sizes.
bool factorise(const Matrix& matrix, Index size, double ridge, Matrix& factor) {
  for (Index j = 0; j < size; ++j) {
    for (Index i = j; i < size; ++i) factor(i, j) = matrix(i, j);
    factor(j, j) += ridge;
  }
  for (Index j = 0; j < size; ++j) {
    if (!(factor(j, j) > 0)) return false;
    const double inverse = factor(j, j) = 1 / factor(j, j);
    for (Index k = j + 1; k < size; ++k) {
      const double multiplier = factor(j, k) = factor(k, j) * inverse;
      for (Index i = k; i < size; ++i) factor(i, k) -= multiplier * factor(i, j);
    }
  }
  return true;
}

void solve(const Matrix& factor, Index size, double* x) {
  for (Index j = 0; j < size; ++j) {
    double value = x[j];
    for (Index k = 0; k < j; ++k) value -= factor(k, j) * x[k];
    x[j] = value;
  }
  for (Index j = size - 1; j >= 0; --j) {
    double value = x[j];
    for (Index i = j + 1; i < size; ++i) value -= factor(i, j) * x[i];
    x[j] = value * factor(j, j);
  }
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
  double ridge = 1e-8 * scale;
  for (double step = 100;
       collinear_ ? !(along + ridge > 0) : !factorise(within_, count, ridge, factor_); step = 10) {
    if (!std::isfinite(ridge *= step))
      throw FitError("The scores are not finite, so LDA cannot be fitted.");
  }
  for (Index g = 0; g < offsets.size(); ++g) {
    auto slope = slopes_.col(g).head(count);
    slope = means.col(g) * (collinear_ ? 1 / (along + ridge) : 1);
    if (!collinear_) solve(factor_, count, slope.data());
    offsets[g] = priors_[g] - slope.dot(means.col(g)) / 2;
    if (regression_.score_r.size())
      slope = (regression_.score_r.topLeftCorner(count, count) * slope).eval();
  }
}

Predictor::Predictor(const ScoreRegression& regression, const Model& model,
                     Eigen::Ref<const Matrix> scores, const RequiredOutputs& required)
    : regression_(regression), model_(model), scores_(scores), required_(required) {
  if (regression.class_totals.size() == 0) required_.scores = required_.labels = false;
  if (!required_.scores && !required_.labels) return;
  if (model.decision == Decision::lda && !model.decide) {
    discriminant_.emplace(regression);
  } else {
    required_.values = true;
  }
}

void Predictor::predict(Index count, Prediction& out) {
  count = std::min(count, regression_.components());
  if (count == done_) return;
  if (required_.values) {
    if (done_ < 0) out.values = regression_.intercepts.transpose().replicate(scores_.rows(), 1);
    // One component at a time, so that a count gives the same bits alone as along the path.
    for (Index k = 0; k < out.values.cols(); ++k) {
      for (Index a = std::max<Index>(done_, 0); a < count; ++a)
        out.values.col(k) += regression_.loadings(a, k) * scores_.col(a);
    }
  }
  done_ = count;
  if (discriminant_) {
    discriminate(count, out);
  } else if (required_.scores || required_.labels) {
    out.scores = out.values;
  }
  if (required_.labels) decide(out);
  if (discriminant_ && required_.scores) out.scores.colwise() -= out.scores.rowwise().mean().eval();
}

void Predictor::discriminate(Index count, Prediction& out) {
  discriminant_->fit(count);
  const Index classes = regression_.class_totals.size();
  const auto slopes = discriminant_->slopes();
  out.scores.resize(scores_.rows(), classes);
  if (classes > 4 && count > 0) out.scores.noalias() = scores_.leftCols(count) * slopes;
  for (Index g = 0; g < classes; ++g) {
    auto column = out.scores.col(g);
    if (classes > 4 && count > 0) {
      column.array() += discriminant_->offsets[g];
      continue;
    }
    column.setConstant(discriminant_->offsets[g]);
    for (Index k = 0; k < count; ++k) column += slopes(k, g) * scores_.col(k);
  }
  if (regression_.class_totals.minCoeff() > 0) return;
  // Near a perfect fit every real score can fall below the absent one, which must still not win.
  const Eigen::ArrayXd present = (regression_.class_totals.array() > 0).cast<double>();
  for (auto row : out.scores.rowwise()) {
    const double best = (present > 0).select(row.transpose().array(), -1e308).maxCoeff();
    row = (present > 0).select(row.transpose().array(), std::min(kAbsent, best - 1)).transpose();
  }
}

void Predictor::decide(Prediction& out) const {
  const Index rows = out.scores.rows(), classes = out.scores.cols();
  if (model_.decide) {
    out.labels = model_.decide(to_array(out.values));
    require(std::ssize(out.labels) == rows &&
                std::ranges::all_of(out.labels,
                                    [&](Code label) { return label >= 0 && label < classes; }),
            "The decision function must return one class index, counted from 0, per row.");
    return;
  }
  label_by_scores(out);
}

void label_by_scores(Prediction& out) {
  const Index rows = out.scores.rows(), classes = out.scores.cols();
  // Equal shares differ in their last bits, and a tie must go to the earliest class.
  constexpr double kTie = 1e-12;
  out.labels.assign(rows, 0);
  if (classes == 2) {
    for (Index i = 0; i < rows; ++i) out.labels[i] = out.scores(i, 1) > out.scores(i, 0) + kTie;
    return;
  }
  Vector best = out.scores.col(0);
  for (Code g = 1; g < classes; ++g) {
    for (Index i = 0; i < rows; ++i) {
      const double score = out.scores(i, g), top = best[i];
      const Code label = out.labels[i];
      out.labels[i] = score > top + kTie ? g : label;
      best[i] = score > top + kTie ? score : top;
    }
  }
}

}  // namespace latentcv
