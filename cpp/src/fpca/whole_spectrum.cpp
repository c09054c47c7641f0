// A whole set as its singular value decomposition. A curve's coordinates are its scores.
#include "data/table_products.hpp"
#include "fpca/downdate.hpp"
#include "fpca/whole_set.hpp"

namespace latentcv::fpca {
namespace {

// Scores are orthogonal only to the rounding of the first, which would show in components whose
// variance is under this share of its.
constexpr double kLeastVarianceShare = 1e-13;
// Eigenvalues that differ by less than this share may be copies of one.
constexpr double kLeastGap = 1e-7;

class WholeSpectrum final : public WholeSet {
 public:
  WholeSpectrum(const Table& x, const Grid& grid, Codes rows, Index count, Team& team)
      : x_(x),
        grid_(grid),
        rows_(std::move(rows)),
        side_(std::ssize(rows_) <= x.cols ? Side::curves : Side::columns),
        share_(1 / static_cast<double>(rows_.size() - 1)) {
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
      const double value = squares_[k], next = k + 1 < rank() ? squares_[k + 1] : 0;
      if (value < kLeastVarianceShare * squares_[0] || next > (1 - kLeastGap) * value) return;
    }
    count_ = count;
  }

  Matrix coordinates(Rows rows, Team& team) const override {
    return scores_from(vectors_, rows, team).transpose();
  }

  Matrix products(const Matrix& values, Team& team) const override {
    Matrix found(rank(), values.cols()), by_column;
    if (side_ == Side::columns) {
      by_column = TableProducts(x_, centre_.mean, true, team).transposed_times(values, team);
      by_column.topRows(x_.cols).array().colwise() *= centre_.factors.array();
    }
    const Index depth = side_ == Side::columns ? x_.cols : x_.rows;
    for (Index j = 0; j < found.cols(); ++j) {
      found.col(j).noalias() = vectors_.topRows(depth).transpose() *
                               (side_ == Side::columns ? by_column : values).col(j).head(depth);
    }
    return found;
  }

  std::optional<Downdated> without(Rows left_out, Matrix own, Team&) const override {
    if (count_ == 0 || left_out.size() != 1) return {};
    // Centring the others takes a further share of the same square.
    std::optional<Eigenpairs> pairs =
        downdated_eigenpairs(squares_, std::sqrt(1 + share_) * own.col(0), count_);
    if (!pairs) return {};
    return Downdated{left_out, std::move(own), std::move(*pairs)};
  }

  Matrix scores(const Downdated& fit, Rows rows, Team& team) const override {
    Matrix scores = scores_from(turned(fit), rows, team);
    for (Index k = 0; k < count_; ++k)
      scores.col(k).array() += share_ * fit.own.col(0).dot(fit.pairs.vectors.col(k));
    return scores;
  }

  Basis basis(const Downdated& fit, Team& team) const override {
    Basis basis = centre_;
    Vector deviation(x_.cols);
    load_rows({x_, centre_.mean.data()}, fit.left_out, 0, x_.cols, deviation.data(), x_.cols);
    basis.mean -= share_ * deviation;
    basis.total -= (1 + share_) * deviation.cwiseProduct(basis.factors).squaredNorm();
    basis.squares = fit.pairs.values;
    if (side_ == Side::columns) {
      basis.weights = turned(fit).topRows(x_.cols);
    } else {
      Codes others = rows_;
      std::erase(others, fit.left_out[0]);
      Matrix units = scores(fit, others, team);
      units.array().rowwise() *= basis.squares.array().rsqrt().transpose();
      basis.weights = weights_of_curves(training(others), basis, std::move(units), team);
    }
    return basis;
  }

 private:
  Index rank() const { return squares_.size(); }
  Training training(Rows rows) const { return {x_, grid_, false, rows}; }

  // What `vectors_` becomes in the smaller set.
  Matrix turned(const Downdated& fit) const {
    Matrix out(vectors_.rows(), count_);
    multiply(out.rows(), count_, rank(), {vectors_.data(), out.rows()},
             {fit.pairs.vectors.data(), 1, rank()}, {out.data(), out.rows()});
    return out;
  }

  // Scores about the mean of the whole set.
  Matrix scores_from(const Matrix& vectors, Rows rows, Team& team) const {
    if (side_ == Side::columns && rank() > 0)
      return project(centre_.scaled(x_), rows, vectors.topRows(x_.cols), team);
    Matrix scores(std::ssize(rows), vectors.cols());
    for (Index k = 0; k < scores.cols(); ++k) scores.col(k) = vectors.col(k)(rows);
    return scores;
  }

  const Table& x_;
  const Grid& grid_;
  const Codes rows_;
  const Side side_;
  // The share of its deviation by which leaving a curve out moves the mean.
  const double share_;
  Basis centre_;
  Vector squares_;
  // Whichever is smaller: V, or U D with a row for each row of X. It has padding rows.
  Matrix vectors_;
  // The components of each smaller set, or 0 if they cannot be found from these.
  Index count_ = 0;
};

}  // namespace

std::unique_ptr<WholeSet> whole_spectrum(const Table& x, const Grid& grid, Codes rows, Index count,
                                         Team& team) {
  return std::make_unique<WholeSpectrum>(x, grid, std::move(rows), count, team);
}

}  // namespace latentcv::fpca
