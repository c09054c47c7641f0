#include "fpca/logistic.hpp"

#include <cmath>

#include "fpca/column_products.hpp"
#include "support/packets.hpp"

namespace latentcv::fpca {
namespace {

// A margin counts as on the right side of 0 by this share of the largest.
constexpr double kSeparationMargin = 1e-7;
// A step may raise the loss by this share, which is rounding.
constexpr double kLossRounding = 1e-12;

constexpr int kMostSteps = 100;
constexpr int kMostHalvings = 30;
// A step's length is the most that it changes any log odds. The fit ends with a step this short.
// Firth's, which always has a maximum, also ends if the next would be negligible at the present
// rate.
constexpr double kConverged = 1e-8, kNegligible = 1e-11;
// Without the penalty, an outlying curve can end with log odds of thousands, whose rounding exceeds
// kConverged. So under this length, each row's move is measured against its own log odds.
constexpr double kNearlyConverged = 1e-4;
constexpr double kLongestFirthStep = 5;
// Firth's Hessian costs the most, and is kept after a step that is this short, and this much
// shorter than the one before.
constexpr double kShortStep = 0.02, kFastRate = 0.1;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

using Run = Eigen::Array<double, Eigen::Dynamic, 1, 0, kRun>;

// The number of the pair of columns a <= b.
constexpr Index pair_of(Index a, Index b) { return b * (b + 1) / 2 + a; }

}  // namespace

Logistic::Logistic(const Design& design, const Vector& y, bool firth, Team& team)
    : design_(design), firth_(firth), team_(team), signs_(Vector::Zero(design.first_other)) {
  signs_.head(y.size()) = 2 * y.array() - 1;
  for (Vector* by_row : {&margins_, &moves_, &variances_, &residuals_})
    by_row->resize(signs_.size());
}

Status Logistic::fit(Eigen::Ref<Vector> coefficients) {
  size_ = coefficients.size();
  sums_.resize(padded(size_), size_ + 2);
  margins_.setZero();
  aim(coefficients.data());
  double loss = advance(1), last = 0;
  bool new_hessian = true;
  for (int step = 0; step < kMostSteps && is_definite_; ++step) {
    team_.checkpoint();
    if (firth_) {
      find_firth_step(new_hessian);
    } else {
      step_ = sums_.col(size_);
      information_.apply_transposed(step_.data());
    }
    information_.apply(step_.data());
    if (!step_.allFinite()) break;
    aim(step_.data());
    const double least = moves_.minCoeff(), longest = std::max(moves_.maxCoeff(), -least);
    if (has_converged(longest, last)) {
      coefficients += step_.head(size_);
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
    coefficients += length * step_.head(size_);
    new_hessian = longest > std::min(kShortStep, kFastRate * last);
    last = length * longest;
    const auto margins = margins_.head(design_.n_train);
    if (!firth_ && margins.minCoeff() > kSeparationMargin * margins.cwiseAbs().maxCoeff())
      return Status::separated;
  }
  return Status::diverged;
}

// From the lengths of the step that is aimed, and of the one before.
bool Logistic::has_converged(double longest, double last) const {
  if (firth_) return longest <= kConverged || square(longest) <= kNegligible * last;
  return longest <= kNearlyConverged &&
         (moves_.array().abs() <= kConverged * margins_.array().max(1.0)).all();
}

Columns<const double> Logistic::part(Index first) const {
  return {design_.columns.data() + first, design_.columns.rows()};
}

// Sets what `step` would add to each margin.
void Logistic::aim(const double* step) {
  Matrix nothing;
  const auto move = [&](Index first, Index rows, Matrix&) {
    multiply(rows, 1, size_, part(first), {step, 1, 0}, {&moves_[first], 0});
    moves_.segment(first, rows).array() *= signs_.segment(first, rows).array();
  };
  sum_over_rows(signs_.size(), nothing, std::cref(move), team_);
}

// Moves by `length` of the aim, and returns the loss there. Leaves in `sums_` the information
// matrix, and without the penalty the gradient.
double Logistic::advance(double length) {
  const auto add = [&](Index first, Index rows, Matrix& sums) {
    using namespace simd;
    auto margins = margins_.segment(first, rows);
    margins += length * moves_.segment(first, rows);
    const Run odds = (-margins.array().abs()).exp();
    Eigen::Array<double, kRun, 1> likelier = Eigen::Array<double, kRun, 1>::Ones();
    Packet wrong = all(0);
    // No probability is formed as 1 - P.
    for (Index i = 0; i < rows; i += kPacket) {
      const WholePacket in_run{i}, row{first + i};
      const Packet margin = row.load(margins_.data()), ratio = in_run.load(odds.data());
      const Packet large = pdiv(all(1), padd(all(1), ratio)), small = pmul(ratio, large);
      const Packet miss = pselect(pcmp_lt(margin, all(0)), large, small);
      in_run.store(likelier.data(), large);
      row.store(variances_.data(), pmul(small, large));
      row.store(residuals_.data(), pmul(miss, row.load(signs_.data())));
      wrong = padd(wrong, pmin(margin, all(0)));
    }
    // At most kRun factors of at least 1/2 cannot underflow, and save as many logarithms.
    sums(0, size_ + 1) -= std::log(likelier.head(rows).prod()) + predux(wrong);
    add_weighted_square(rows, &variances_[first], part(first), size_, {sums.data(), sums.rows()});
    if (firth_) return;
    add_products(rows, &residuals_[first], part(first).data, part(first), size_, &sums(0, size_));
  };
  sum_over_rows(signs_.size(), sums_, std::cref(add), team_);
  is_definite_ = information_.factor({sums_.data(), sums_.rows()}, size_);
  if (!firth_) return sums_(0, size_ + 1);
  return is_definite_ ? sums_(0, size_ + 1) - information_.log_determinant_of_factor() : kInfinity;
}

// Newton's step on the exact Hessian, as the classical one can take hundreds of steps. It is found
// for the whitened rows m = W' a. Their information matrix is the identity, so a Hessian from a
// nearby point is out of date only in the penalty's part.
void Logistic::find_firth_step(bool new_hessian) {
  firth_sums_.resize(padded(size_), 1 + (new_hessian ? size_ + pair_of(0, size_) : 0));
  const auto add = [&](Index first, Index rows, Matrix& sums) {
    add_firth_sums(first, rows, new_hessian, sums);
  };
  sum_over_rows(signs_.size(), firth_sums_, std::cref(add), team_);
  if (new_hessian) factor_hessian();
  step_ = firth_sums_.col(0);
  hessian_.apply_transposed(step_.data());
  hessian_.apply(step_.data());
}

// With leverages h, variances v and s = 1 - 2P, the columns of `sums` get the gradient, the sum of
// h (3v - 1/2) m m', and for each pair a <= b the sum T[c, a, b] of s v m[a] m[b] m[c] for c >= b.
void Logistic::add_firth_sums(Index first, Index rows, bool for_hessian, Matrix& sums) const {
  using namespace simd;
  Matrix table(padded_stride(rows), size_ + 4);
  const auto column = [&](Index k) { return &table(0, k); };
  const auto from = [&](Index k) { return Columns<const double>{column(k), table.rows()}; };
  const auto [whitener, stride] = information_.columns();
  multiply(rows, size_, size_, part(first), {whitener, 1, stride}, {column(0), table.rows()});
  double *const slopes = column(size_), *const bends = column(size_ + 1),
                *const skews = column(size_ + 2), *const weights = column(size_ + 3);
  for (Index i = 0; i < rows; i += kPacket) {
    const WholePacket in_run{i}, row{first + i};
    Packet squares = all(0);
    for (Index k = 0; k < size_; ++k)
      squares = pmadd(in_run.load(column(k)), in_run.load(column(k)), squares);
    const Packet variance = row.load(variances_.data()), residual = row.load(residuals_.data());
    const Packet leverage = pmul(variance, squares),
                 skew = psub(padd(residual, residual), row.load(signs_.data()));
    in_run.store(slopes, pmadd(pmul(all(0.5), leverage), skew, residual));
    in_run.store(bends, pmul(leverage, pmadd(all(3), variance, all(-0.5))));
    in_run.store(skews, pmul(skew, variance));
  }
  add_products(rows, slopes, part(first).data, from(0), size_, sums.data());
  if (!for_hessian) return;
  add_weighted_square(rows, bends, from(0), size_, {&sums(0, 1), sums.rows()});
  // At the start every P is 1/2.
  if (VectorMap(skews, rows).isZero(0)) return;
  for (Index a = 0; a < size_; ++a) {
    if (a % 16 == 15) team_.checkpoint();
    for (Index i = 0; i < rows; i += kPacket)
      pstoreu(weights + i, pmul(ploadu<Packet>(skews + i), ploadu<Packet>(column(a) + i)));
    for (Index b = a; b < size_; ++b)
      add_products(rows, weights, column(b), from(b), size_ - b,
                   &sums(b, 1 + size_ + pair_of(a, b)));
  }
}

// The Hessian's last term is half the sum of T[., a, b] T[., a, b]' over all a and b.
void Logistic::factor_hessian() {
  const Index stride = firth_sums_.rows();
  auto pairs = firth_sums_.rightCols(pair_of(0, size_));
  // T is symmetric in its three indices.
  for (Index b = 0; b < size_; ++b) {
    for (Index a = 0; a <= b; ++a) {
      for (Index c = 0; c < b; ++c)
        pairs(c, pair_of(a, b)) = pairs(b, pair_of(std::min(a, c), std::max(a, c)));
    }
  }
  for (Index a = 0; a < size_; ++a) pairs.col(pair_of(a, a)) *= std::sqrt(0.5);
  add_lower_square(0, size_, size_, pairs.cols(), {pairs.data(), stride},
                   {&firth_sums_(0, 1), stride});
  firth_sums_.middleCols(1, size_).diagonal().array() += 1;
  // If it is not definite, the identity that is left gives the classical step.
  hessian_.factor({&firth_sums_(0, 1), stride}, size_);
}

}  // namespace latentcv::fpca
