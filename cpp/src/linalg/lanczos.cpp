#include "linalg/lanczos.hpp"

#include <cmath>

#include "linalg/tridiagonal.hpp"
#include "support/random.hpp"

namespace latentcv {
namespace {

// Eigenvalues that differ by less than this share of the largest are copies of one.
constexpr double kSameEigenvalue = 1e-11;

// A vector is uncertain by the rounding of the entries that it weighs, over its gap. It is taken if
// the gap exceeds kResolvedGap of those entries, which leaves errors of about 1e-9, or if its value
// exceeds kLargeValue of the norm, where an SVD does little better.
constexpr double kResolvedGap = 2e-7;
constexpr double kLargeValue = 1e-4;
constexpr double kResidual = 1e-12;
// The chance of overlooking a copy of a repeated eigenvalue.
constexpr double kMissChance = 1e-6;

constexpr Index kFew = 6;

// Takes from `vector` its parts along kFew adjacent unit vectors. `size` is in whole packets.
void remove_few(const double* units, double* vector, Index size) {
  using Part = Eigen::Array<double, kPacket, 1>;
  using Read = Eigen::Map<const Part>;
  Part parts[kFew];
  for (Part& part : parts) part.setZero();
  for (Index i = 0; i < size; i += kPacket) {
    for (Index c = 0; c < kFew; ++c) parts[c] += Read(units + c * size + i) * Read(vector + i);
  }
  for (Part& part : parts) part.setConstant(part.sum());
  for (Index i = 0; i < size; i += kPacket) {
    Part rest = Read(vector + i);
    for (Index c = 0; c < kFew; ++c) rest -= Read(units + c * size + i) * parts[c];
    Eigen::Map<Part>(vector + i) = rest;
  }
}

// Lanczos's recurrence with full reorthogonalisation, on the matrix over its trace.
class Lanczos {
 public:
  Lanczos(const PackedSymmetric& matrix, const Matrix& excluded, Team& team)
      : matrix_(matrix),
        team_(team),
        skipped_(excluded.cols()),
        room_(matrix.size() - skipped_),
        basis_(matrix.padded_size(), skipped_ + std::min<Index>(room_, 160)),
        diagonal_(room_),
        off_(room_),
        next_(Matrix::Zero(matrix.padded_size(), 1)) {
    basis_.leftCols(skipped_).setZero();
    if (skipped_ > 0) basis_.topLeftCorner(matrix.size(), skipped_) = excluded;
    start_afresh(0);
  }

  Index room() const { return room_; }
  TridiagonalView tridiagonal() const { return {diagonal_.data(), off_.data(), steps_}; }
  /// What couples the basis to the rest of the space.
  double coupling() const { return off_[steps_ - 1]; }

  void extend(Index steps) {
    for (; steps_ < steps; ++steps_) advance(steps_);
  }

  Matrix combine(const Matrix& coordinates) const {
    const Index stride = basis_.rows();
    Matrix vectors(stride, coordinates.cols());
    // All the vectors of a large matrix take seconds, which threads share and a user can cancel.
    constexpr Index kColumns = 96;
    const auto combine_some = [&](Index task) {
      const Index first = task * kColumns;
      multiply(stride, std::min(kColumns, vectors.cols() - first), steps_,
               {basis_.data() + skipped_ * stride, stride},
               {&coordinates(0, first), 1, coordinates.rows()}, {&vectors(0, first), stride});
    };
    team_.parallel_for(ceil_div(vectors.cols(), kColumns), std::cref(combine_some),
                       2 * kRates.flop * vectors.size() * steps_);
    return vectors.topRows(matrix_.size());
  }

  /// Whether the matrix A has more eigenvalues above `level` than the basis shows. One start vector
  /// reaches only one copy of a repeated eigenvalue, so convergence alone cannot tell.
  ///
  /// By the inertia of A - level I, any further one is an eigenvalue above `level` of the Schur
  /// complement of the basis, which is A on the rest of the space plus a rank-one term. A second
  /// Lanczos run on that, from a random start, evaluates its polynomial at `level`. The value turns
  /// negative once a Ritz value passes `level`. If it grows instead, the start's part along any
  /// such eigenvector is under its inverse, which a random vector manages only by `kMissChance`.
  bool hides_eigenvalue_above(double level) {
    if (steps_ == room_) return false;
    double pivot = level - diagonal_[0];
    for (Index i = 1; i < steps_; ++i) pivot = level - diagonal_[i] - square(off_[i - 1]) / pivot;
    const Vector link = basis_.col(skipped_ + steps_);
    const double last_off = std::exchange(off_[steps_ - 1], 0);
    start_afresh(steps_);
    const double enough = std::sqrt(static_cast<double>(room_)) / kMissChance;
    double value = 1, before = 0;
    for (Index i = steps_; value > 0 && value < enough; ++i) {
      advance(i, &link, square(last_off) / pivot);
      const double next = (level - diagonal_[i]) * value - off_[i - 1] * before;
      before = std::exchange(value, next / off_[i]);
    }
    basis_.col(skipped_ + steps_) = link;
    off_[steps_ - 1] = last_off;
    return !(value > 0);
  }

 private:
  // Makes `next_` orthogonal to the first `known` Lanczos vectors, and returns its norm.
  double orthogonalise(Index known) {
    const auto basis = basis_.leftCols(skipped_ + known);
    auto next = next_.col(0);
    double norm = next.norm();
    for (int pass = 0; pass < 3; ++pass) {
      // A few vectors at a time, so that the second product finds them in the cache.
      for (Index first = 0; first < basis.cols(); first += kFew) {
        const Index count = std::min(kFew, basis.cols() - first);
        if (count == kFew) {
          remove_few(&basis_(0, first), next_.data(), basis_.rows());
          continue;
        }
        for (Index k = first; k < basis.cols(); ++k) next -= basis.col(k).dot(next) * basis.col(k);
      }
      const double before = std::exchange(norm, next.norm());
      if (norm >= 0.7 * before) break;
    }
    return norm;
  }

  void store(Index i, double norm) {
    if (skipped_ + i == basis_.cols()) {
      basis_.conservativeResize(Eigen::NoChange, skipped_ + std::min(room_, 2 * i));
    }
    basis_.col(skipped_ + i) = next_.col(0) * (1 / norm);
  }

  void start_afresh(Index i) {
    for (Index row = 0; row < matrix_.size(); ++row) next_(row, 0) = random_.uniform() - 0.5;
    store(i, orthogonalise(i));
  }

  // One step on the matrix plus weight * link * link'.
  void advance(Index i, const Vector* link = nullptr, double weight = 0) {
    team_.checkpoint();
    const auto vector = basis_.col(skipped_ + i);
    matrix_.apply(vector.data(), next_, team_);
    auto next = next_.col(0);
    next *= 1 / matrix_.trace();
    if (link) next += weight * link->dot(vector) * *link;
    diagonal_[i] = vector.dot(next);
    largest_ = std::max(largest_, diagonal_[i]);
    off_[i] = 0;
    if (i + 1 == room_) return;
    next -= diagonal_[i] * vector;
    if (i > 0) next -= off_[i - 1] * basis_.col(skipped_ + i - 1);
    const double norm = orthogonalise(i + 1);
    if (!(norm > kEpsilon * largest_)) return start_afresh(i + 1);
    off_[i] = norm;
    store(i + 1, norm);
  }

  const PackedSymmetric& matrix_;
  Team& team_;
  Index skipped_;
  Index room_;
  Index steps_ = 0;
  double largest_ = kEpsilon;
  Matrix basis_;
  Vector diagonal_, off_;
  Matrix next_;
  Random random_{0};
};

// How many of the leading values are usable, given the size of the entries behind each.
Index resolved_count(const Vector& values, const Vector& entries, double norm) {
  const Index count = entries.size();
  Index large = 0;
  while (large < count && values[large] > kLargeValue * norm) ++large;
  for (Index k = large; k < count; ++k) {
    const double next = k + 1 < values.size() ? values[k + 1] : 0;
    if (!(values[k] - next > kResolvedGap * entries[k])) return large;
  }
  return count;
}

// A missing copy of the last value would change nothing, so look above it. 0 if all are tied.
double level_above_last(const Vector& values, Index count) {
  for (Index k = count - 2; k >= 0; --k) {
    if (values[k] - values[count - 1] > kSameEigenvalue * values[0])
      return (values[k] + values[k + 1]) / 2;
  }
  return 0;
}

}  // namespace

Eigenpairs resolved_eigenpairs(const PackedSymmetric& matrix, const Matrix& excluded, Index count,
                               const Rounding& rounding, Team& team) {
  count = std::min(count, matrix.size() - excluded.cols());
  if (count <= 0 || !(matrix.trace() > 0)) return {};
  Lanczos lanczos(matrix, excluded, team);
  for (Index steps = 2 * count + 12;;) {
    steps = std::min(steps, lanczos.room());
    lanczos.extend(steps);
    const Vector values =
        largest_eigenvalues(lanczos.tridiagonal(), std::min(steps, count + 1), team);
    const double norm = values[0] + rounding.cancelled / matrix.trace();
    // The recurrence spreads its own rounding over all entries.
    const double spread = norm / static_cast<double>(matrix.size());
    Index kept = resolved_count(values, Vector::Constant(count, 2 * spread), norm);
    if (kept == 0) return {};
    const Matrix coordinates = eigenvectors(lanczos.tridiagonal(), values, kept, team);
    double excess = 0;
    for (Index k = 0; k < kept; ++k) {
      const double residual = lanczos.coupling() * std::abs(coordinates(steps - 1, k));
      excess = std::max(excess, residual / (kResidual * values[k] + 0.1 * kEpsilon * spread));
    }
    if (excess > 1) {
      // Among the close eigenvalues of noise, a digit takes a few steps.
      steps += 3 + static_cast<Index>(std::min(3 * std::log10(excess), 1.0 * steps));
    } else if (const double level = level_above_last(values, kept);
               level > 0 && lanczos.hides_eigenvalue_above(level)) {
      // Rounding has seeded the missing copy, and it grows with every step.
      steps += steps / 2;
    } else {
      const Matrix vectors = lanczos.combine(coordinates);
      Vector entries(kept);
      for (Index k = 0; k < kept; ++k)
        entries[k] = spread + vectors.col(k).cwiseAbs2().dot(rounding.squares) / matrix.trace();
      kept = resolved_count(values, entries, norm);
      return {values.head(kept) * matrix.trace(), vectors.leftCols(kept)};
    }
  }
}

}  // namespace latentcv
