#include "fpca/spectrum.hpp"

#include "data/table_products.hpp"
#include "fpca/downdate.hpp"

namespace latentcv::fpca {
namespace {

// Scores are orthogonal only to the rounding of the first, which would show in components whose
// variance is under this share of its.
constexpr double kLeastVariance = 1e-13;
// Eigenvalues that differ by less than this share may be copies of one.
constexpr double kLeastGap = 1e-7;

Matrix product(const Matrix& padded_left, const Matrix& right) {
  Matrix out(padded_left.rows(), right.cols());
  multiply(out.rows(), out.cols(), right.rows(), {padded_left.data(), out.rows()},
           {right.data(), 1, right.rows()}, {out.data(), out.rows()});
  return out;
}

}  // namespace

Spectrum::Spectrum(const Table& x, const Grid& grid, Codes rows, Index count, Team& team)
    : x_(x),
      grid_(grid),
      rows_(std::move(rows)),
      side_(std::ssize(rows_) <= x.cols ? Side::curves : Side::columns) {
  Centring centring = centre(training(rows_), team);
  const Eigenpairs pairs = extend_eigenpairs(training(rows_), centring, side_, {}, x.cols, team);
  centre_ = std::move(centring.basis);
  squares_ = pairs.values;
  vectors_.setZero(padded_stride(side_ == Side::curves ? x.rows : x.cols), rank());
  if (side_ == Side::columns) {
    vectors_.topRows(x.cols) = pairs.vectors;
  } else {
    for (Index k = 0; k < rank(); ++k)
      vectors_.col(k)(rows_) = std::sqrt(squares_[k]) * pairs.vectors.col(k);
  }
  count = std::min(count, rank());
  for (Index k = 0; k < count; ++k) {
    const double next = k + 1 < rank() ? squares_[k + 1] : 0;
    if (squares_[k] < kLeastVariance * squares_[0] || next > (1 - kLeastGap) * squares_[k]) return;
  }
  count_ = count;
}

Matrix Spectrum::whole_scores(Rows rows, Team& team) const {
  if (side_ == Side::curves || rank() == 0) {
    Matrix scores(std::ssize(rows), rank());
    for (Index k = 0; k < rank(); ++k) scores.col(k) = vectors_.col(k)(rows);
    return scores;
  }
  return project(centre_.scaled(x_), rows, vectors_.topRows(x_.cols), team);
}

Vector Spectrum::whole_products(const Vector& values, Team& team) const {
  if (side_ == Side::curves) return vectors_.topRows(x_.rows).transpose() * values;
  Matrix column = Matrix::Zero(padded_stride(x_.rows), 1);
  column.topRows(x_.rows) = values;
  const Vector products = TableProducts(x_, centre_.mean, true, team)
                              .transposed_times(column, team)
                              .col(0)
                              .head(x_.cols)
                              .cwiseProduct(centre_.factors);
  return vectors_.topRows(x_.cols).transpose() * products;
}

std::optional<Spectrum::Without> Spectrum::without(Code row, Vector own) const {
  if (count_ == 0) return {};
  std::optional<Eigenpairs> pairs =
      downdated_eigenpairs(squares_, std::sqrt(stretch()) * own, count_);
  if (!pairs) return {};
  return Without{row, std::move(own), std::move(*pairs)};
}

Matrix Spectrum::scores(const Without& fit, Rows rows, Team& team) const {
  const Matrix turned = product(vectors_, fit.pairs.vectors);
  Matrix scores(std::ssize(rows), count_);
  if (side_ == Side::columns) {
    scores = project(centre_.scaled(x_), rows, turned.topRows(x_.cols), team);
  } else {
    for (Index k = 0; k < count_; ++k) scores.col(k) = turned.col(k)(rows);
  }
  for (Index k = 0; k < count_; ++k)
    scores.col(k).array() += (stretch() - 1) * fit.own.dot(fit.pairs.vectors.col(k));
  return scores;
}

Basis Spectrum::basis(const Without& fit, Team& team) const {
  Basis basis = centre_;
  Vector deviation(x_.cols);
  load_rows({x_, centre_.mean.data()}, {fit.row, 1}, 0, x_.cols, deviation.data(), x_.cols);
  basis.mean -= (stretch() - 1) * deviation;
  basis.total -= stretch() * deviation.cwiseProduct(basis.factors).squaredNorm();
  basis.squares = fit.pairs.values;
  if (side_ == Side::columns) {
    basis.weights = product(vectors_, fit.pairs.vectors).topRows(x_.cols);
  } else {
    Codes others = rows_;
    std::erase(others, fit.row);
    const Matrix units =
        scores(fit, others, team) * basis.squares.cwiseSqrt().asDiagonal().inverse();
    basis.weights = weights_of_curves(training(others), basis, units, team);
  }
  return basis;
}

}  // namespace latentcv::fpca
