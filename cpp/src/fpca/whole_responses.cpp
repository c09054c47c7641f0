#include "fpca/whole_responses.hpp"

#include "fpca/held_out.hpp"
#include "linalg/cholesky.hpp"
#include "support/precision.hpp"

namespace latentcv::fpca {
namespace {

// The normal equations square the condition of the design. So each column must keep this share of
// its sum of squares, after the held-out rows and the earlier columns have taken theirs.
constexpr double kLeastPivotShare = 1e-2;

}  // namespace

WholeResponses::WholeResponses(const Dataset& data, const Fold& all, const WholeSet& curves,
                               Team& team)
    : data_(data), size_(all.size()), origins_(data.n_covariates + 1) {
  const Index width = origins_.size();
  for (Index j = 0; j < width; ++j) origins_[j] = value(all.y_rows[0], j);
  means_.setZero(width);
  Matrix values = deviations(all.y_rows);
  means_ = values.colwise().mean();
  values.rowwise() -= means_.transpose();
  squares_ = values.transpose().lazyProduct(values);
  Matrix by_row_of_x = Matrix::Zero(padded_stride(data.rows), width);
  for (Index j = 0; j < width; ++j) by_row_of_x.col(j)(Rows(all.x_rows)) = values.col(j);
  products_ = curves.products(by_row_of_x, team);
}

double WholeResponses::value(Code row, Index column) const {
  const Index width = data_.n_covariates;
  return column < width ? data_.covariates[row * width + column] : data_.y[row];
}

Matrix WholeResponses::deviations(Rows rows) const {
  Matrix values(std::ssize(rows), origins_.size());
  for (Index j = 0; j < values.cols(); ++j) {
    for (Index i = 0; i < values.rows(); ++i)
      values(i, j) = value(rows[i], j) - origins_[j] - means_[j];
  }
  return values;
}

std::shared_ptr<const HeldOut> WholeResponses::fit(const Downdated& curves, const Fold& fold,
                                                   Index count) const {
  if (!curves.resolves_products) return nullptr;
  const auto& [variances, vectors] = curves.pairs;
  const Index tested = fold.n_test, fixed = data_.n_covariates, size = fixed + variances.size();
  const auto n = static_cast<double>(size_ - tested);

  // The design's columns are the covariates and then the scores. The response follows them.
  const auto place = [&](Index j) { return j < fixed ? j : size; };
  const Matrix own = deviations(fold.y_scored().first(tested));
  Matrix rows(tested + 1, size + 1), sums = Matrix::Zero(size + 1, size + 1);
  auto held_out = rows.topRows(tested);
  held_out.middleCols(fixed, variances.size()) = curves.own.transpose().lazyProduct(vectors);
  for (Index j = 0; j <= fixed; ++j) held_out.col(place(j)) = own.col(j);
  // Whole deviations add up to 0, which gives the training means.
  const Vector means = held_out.colwise().sum() / -n;
  for (Index j = 0; j <= fixed; ++j) {
    const Index column = place(j);
    for (Index i = 0; i <= fixed; ++i) sums(place(i), column) = squares_(i, j);
    for (Index k = fixed; k < size; ++k)
      sums(k, column) = vectors.col(k - fixed).dot(products_.col(j));
    sums.col(column) -= held_out.transpose().lazyProduct(own.col(j)) + n * means[column] * means;
  }
  sums.diagonal().segment(fixed, variances.size()) = variances;
  if (!(precision::kMostCancellation * sums(size, size) > squares_(fixed, fixed))) return nullptr;

  sums /= n;
  if (cholesky(sums.topLeftCorner(size, size)) < size) return nullptr;
  for (Index k = 0; k < size; ++k) {
    const double whole = k < fixed ? squares_(k, k) : variances[k - fixed];
    if (!(n * square(sums(k, k)) > kLeastPivotShare * whole)) return nullptr;
  }
  // One solve makes the test rows of the orthogonal design, and the slopes on its columns.
  held_out.rowwise() -= means.transpose();
  rows.row(tested) = sums.col(size);
  divide_by_transpose(rows.leftCols(size), sums);
  const auto columns = std::make_shared<Matrix>(tested, size + 1);
  columns->col(0).setOnes();
  columns->rightCols(size) = held_out.leftCols(size);
  Vector slopes(size + 1);
  slopes[0] = origins_[fixed] + (means_[fixed] + means[size]);
  slopes.tail(size) = rows.row(tested).head(size);
  return held_out_regression(columns, data_, fold,
                             least_squares_path(slopes, sums(size, size), fixed + 1, count + 1));
}

}  // namespace latentcv::fpca
