#include "fpca/logistic.hpp"

#include <cmath>

#include "linalg/cholesky.hpp"

namespace latentcv::fpca {
namespace {

// A margin counts as on the right side of 0 by this share of the largest.
constexpr double kSeparationMargin = 1e-7;
// A step may raise the loss by this share, which is rounding.
constexpr double kLossRounding = 1e-12;

constexpr int kMostSteps = 100;
constexpr int kMostHalvings = 30;
constexpr double kConverged = 1e-8;
constexpr double kLongestFirthStep = 5;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

using Run = Eigen::Array<double, Eigen::Dynamic, 1, 0, kRun>;
using Part = Eigen::Ref<const Matrix>;

// The terms of a run of rows, given each one's log odds of its own class. None is formed as 1 - P.
struct Terms {
  explicit Terms(const Eigen::Ref<const Vector>& margins) {
    const Run small = (-margins.array().abs()).exp(), large = (1 + small).inverse();
    variance = small * large.square();
    miss.resize(margins.size());
    for (Index i = 0; i < miss.size(); ++i) miss[i] = (margins[i] < 0 ? 1 : small[i]) * large[i];
    // At most kRun factors of at least 1/2 cannot underflow, and save as many logarithms.
    loss = -std::log(large.prod()) - margins.cwiseMin(0).sum();
  }

  Run miss;  // The probability of the other class.
  Run variance;
  double loss;
};

// out += part' * weights
void add_products(const Part& part, const Run& weights, Eigen::Ref<Vector> out) {
  out.noalias() += part.transpose() * weights.matrix();
}

// The lower triangle of out += part' diag(weights) part
void add_square(const Part& part, const Run& weights, Eigen::Ref<Matrix> out) {
  for (Index j = 0, size = part.cols(); j < size; ++j) {
    add_products(part.rightCols(size - j), weights * part.col(j).array(),
                 out.col(j).tail(size - j));
  }
}

class Newton {
 public:
  Newton(const Design& design, const Vector& signs, bool firth, Index size, Team& team)
      : design_(design.columns.topLeftCorner(design.n_train, size)),
        signs_(signs),
        firth_(firth),
        size_(size),
        team_(team),
        margins_(Vector::Zero(signs.size())),
        moves_(signs.size()),
        sums_(size, size + 2) {}

  Status run(Vector& coefficients) {
    aim(coefficients);
    double loss = advance(1);
    for (int step = 0; step < kMostSteps && definite_; ++step) {
      team_.checkpoint();
      const Vector delta = firth_ ? firth_direction() : direction(factor_, sums_.col(size_));
      aim(delta);
      const double least = moves_.minCoeff(), longest = std::max(moves_.maxCoeff(), -least);
      if (!delta.allFinite()) break;
      if (longest <= kConverged) {
        coefficients += delta;
        return Status::ok;
      }
      // A direction that harms no observation can be followed for ever.
      if (!firth_ && longest >= 0.5 && least >= -kSeparationMargin * longest)
        return Status::separated;
      double length = firth_ ? std::min(1.0, kLongestFirthStep / longest) : 1;
      double trial = advance(length);
      for (int halving = 0;
           halving < kMostHalvings && !(trial <= loss + kLossRounding * (1 + std::abs(loss)));
           ++halving) {
        length /= 2;
        trial = advance(-length);
      }
      loss = trial;
      coefficients += length * delta;
      if (!firth_ && margins_.minCoeff() > kSeparationMargin * margins_.cwiseAbs().maxCoeff())
        return Status::separated;
    }
    return Status::diverged;
  }

 private:
  static Vector direction(const Matrix& factor, Vector gradient) {
    solve_cholesky(factor, gradient);
    return gradient;
  }

  // Sets what `delta` would add to each margin.
  void aim(const Vector& delta) {
    Matrix nothing;
    const auto move = [&](Index first, Index count, Matrix&) {
      auto moves = moves_.segment(first, count);
      moves.noalias() = design_.middleRows(first, count) * delta;
      moves.array() *= signs_.segment(first, count).array();
    };
    sum_over_rows(signs_.size(), nothing, std::cref(move), team_);
  }

  // Moves by `length` of the aim. Returns the loss there, and leaves the information matrix and the
  // gradient of the log-likelihood in `sums_`.
  double advance(double length) {
    const auto add = [&](Index first, Index count, Matrix& sums) {
      auto margins = margins_.segment(first, count);
      margins += length * moves_.segment(first, count);
      const Terms terms(margins);
      const Part part = design_.middleRows(first, count);
      add_square(part, terms.variance, sums.leftCols(size_));
      add_products(part, terms.miss * signs_.segment(first, count).array(), sums.col(size_));
      sums(0, size_ + 1) += terms.loss;
    };
    sum_over_rows(signs_.size(), sums_, std::cref(add), team_);
    factor_ = sums_.leftCols(size_);
    definite_ = cholesky(factor_) == size_;
    double loss = sums_(0, size_ + 1);
    for (Index k = 0; firth_ && k < size_; ++k)
      loss -= definite_ ? std::log(factor_(k, k)) : -kInfinity;
    return loss;
  }

  // Newton's step on the exact Hessian, as the classical one can take hundreds of steps. With m the
  // rows of sqrt(v) A L^-T, the Hessian's last term is a sum over the pairs of entries of m.
  Vector firth_direction() const {
    Matrix sums(size_, size_ + 1 + size_ * (size_ + 1) / 2);
    const auto add = [&](Index first, Index count, Matrix& out) {
      const Terms terms(margins_.segment(first, count));
      const Part part = design_.middleRows(first, count);
      Matrix whitened = part.array().colwise() * terms.variance.sqrt();
      divide_by_transpose(whitened, factor_);
      Run leverage = Run::Zero(count);
      for (auto column : whitened.colwise()) leverage += column.array().square();
      const Run skew = (2 * terms.miss - 1) * signs_.segment(first, count).array();  // 1 - 2P
      add_square(part, leverage * (3 * terms.variance - 0.5), out.leftCols(size_));
      add_products(part, 0.5 * leverage * skew, out.col(size_));
      for (Index a = 0, pair = size_ + 1; a < size_; ++a) {
        team_.checkpoint();
        for (Index b = 0; b <= a; ++b, ++pair) {
          add_products(part,
                       (a == b ? std::sqrt(0.5) : 1) * skew * whitened.col(a).array() *
                           whitened.col(b).array(),
                       out.col(pair));
        }
      }
    };
    sum_over_rows(signs_.size(), sums, std::cref(add), team_);
    Matrix hessian = sums_.leftCols(size_) + sums.leftCols(size_);
    const auto pairs = sums.rightCols(sums.cols() - size_ - 1);
    for (Index j = 0; j < size_; ++j) {
      const Vector row = pairs.row(j);
      hessian.col(j).noalias() += pairs * row;
    }
    return direction(cholesky(hessian) == size_ ? hessian : factor_,
                     sums_.col(size_) + sums.col(size_));
  }

  Part design_;
  const Vector& signs_;
  bool firth_;
  Index size_;
  Team& team_;
  Vector margins_, moves_;
  Matrix sums_, factor_;
  bool definite_ = false;
};

}  // namespace

Status fit_logistic(const Design& design, const Vector& signs, bool firth, Vector& coefficients,
                    Team& team) {
  return Newton(design, signs, firth, coefficients.size(), team).run(coefficients);
}

}  // namespace latentcv::fpca
