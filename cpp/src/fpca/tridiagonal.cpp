#include "fpca/tridiagonal.hpp"

#include <cmath>

#include "support/random.hpp"

namespace latentcv::fpca {
namespace {

// Bisections that run side by side, in the time that one would wait for its divisions.
constexpr Index kLanes = 12;

// Gaussian elimination of T - shift * I with row exchanges, which stays stable at an eigenvalue.
class ShiftedSolver {
 public:
  explicit ShiftedSolver(const Bands& matrix) : matrix_(matrix), rows_(matrix.size) {}

  void factor(double shift, double smallest_pivot) {
    const auto invert = [&](double pivot) {
      return 1 / std::copysign(std::max(std::abs(pivot), smallest_pivot), pivot);
    };
    const Index last = matrix_.size - 1;
    double pivot = matrix_.diagonal[0] - shift, beside = last > 0 ? matrix_.off[0] : 0;
    for (Index i = 0; i < last; ++i) {
      const double below = matrix_.off[i], next = matrix_.diagonal[i + 1] - shift;
      const double further = i + 1 < last ? matrix_.off[i + 1] : 0;
      Row& row = rows_[i];
      if (std::abs(pivot) < std::abs(below)) {
        row = {invert(below), next, further, pivot / below, true};
        pivot = beside - row.multiplier * next;
        beside = -row.multiplier * further;
      } else {
        row = {invert(pivot), beside, 0, pivot == 0 ? 0 : below / pivot, false};
        pivot = next - row.multiplier * beside;
        beside = further;
      }
    }
    rows_[last] = {invert(pivot), 0, 0, 0, false};
  }

  void solve(double* vector) const {
    for (Index i = 0; i + 1 < matrix_.size; ++i) {
      if (rows_[i].exchanged) std::swap(vector[i], vector[i + 1]);
      vector[i + 1] -= rows_[i].multiplier * vector[i];
    }
    double next = 0, further = 0;
    for (Index i = matrix_.size - 1; i >= 0; --i) {
      const Row& row = rows_[i];
      vector[i] = (vector[i] - row.further * further - row.beside * next) * row.inverse_pivot;
      further = std::exchange(next, vector[i]);
    }
  }

 private:
  struct Row {
    double inverse_pivot, beside, further, multiplier;
    bool exchanged;
  };

  const Bands& matrix_;
  std::vector<Row> rows_;
};

}  // namespace

Vector largest_eigenvalues(const Bands& matrix, Index count, Team& team) {
  // couplings[i] joins row i to the one before. Above zero, a zero pivot gives infinity, not NaN.
  Vector couplings(matrix.size), values(count);
  double bound = 0;
  for (Index i = 0; i < matrix.size; ++i) {
    const double before = i > 0 ? matrix.off[i - 1] : 0,
                 after = i + 1 < matrix.size ? matrix.off[i] : 0;
    couplings[i] = std::max(square(before), 1e-150);
    bound = std::max(bound, matrix.diagonal[i] + before + after);
  }
  const auto bisect = [&](Index task) {
    double low[kLanes] = {}, width = bound;
    // Past the last bit of the bound, as the small values of a graded matrix have bits of their
    // own.
    for (int halving = 0; halving < 64; ++halving) {
      width /= 2;
      double trial[kLanes], pivots[kLanes], balance[kLanes] = {};
      for (Index lane = 0; lane < kLanes; ++lane) trial[lane] = low[lane] + width, pivots[lane] = 1;
      for (Index i = 0; i < matrix.size; ++i) {
        const double entry = matrix.diagonal[i], coupling = couplings[i];
#pragma omp simd
        for (Index lane = 0; lane < kLanes; ++lane) {
          pivots[lane] = entry - trial[lane] - coupling / pivots[lane];
          balance[lane] += std::copysign(0.5, pivots[lane]);
        }
      }
      // By Sylvester's law, there are as many eigenvalues above the trial value as positive pivots.
      for (Index lane = 0; lane < kLanes; ++lane) {
        low[lane] += balance[lane] + 0.5 * matrix.size > task * kLanes + lane ? width : 0;
      }
    }
    std::copy_n(low, std::min(kLanes, count - task * kLanes), &values[task * kLanes]);
  };
  team.parallel_for(ceil_div(count, kLanes), bisect, 3e-8 * matrix.size * count);
  return values;
}

Matrix eigenvectors(const Bands& matrix, const Vector& values, Index count, Team& team) {
  const double rounding = kEpsilon * values[0];
  Matrix vectors(matrix.size, count);
  Vector vector(matrix.size), overlap;
  ShiftedSolver solver(matrix);
  Random random(1);
  for (Index k = 0; k < count; ++k) {
    team.checkpoint();
    for (double& entry : vector) entry = random.uniform() - 0.5;
    // A shift just clear of a tie amplifies all its vectors alike, so that none is lost.
    solver.factor(values[k] + 8 * rounding, rounding);
    const auto known = vectors.leftCols(k);
    for (int step = 0; step < 3; ++step) {
      solver.solve(vector.data());
      for (int pass = 0; pass < (step == 2 ? 2 : 1); ++pass) {
        overlap.noalias() = known.transpose() * vector;
        vector.noalias() -= known * overlap;
      }
      vector.normalize();
    }
    vectors.col(k) = vector;
  }
  return vectors;
}

}  // namespace latentcv::fpca
