#include "fpca/design.hpp"

#include <cmath>

namespace latentcv::fpca {
namespace {

// Computed scores are good to about 1e-12, so a smaller tolerance would miss a copy of one.
constexpr double kRankTolerance = 1e-11;
// Gram-Schmidt repeats until the cosines with earlier columns are under this.
constexpr double kOrthogonalEnough = 1e-13;

}  // namespace

void sum_over_rows(Index rows, Matrix& total, const std::function<void(Index, Index, Matrix&)>& add,
                   Team& team) {
  constexpr Index kTask = 8 * kRun;
  const auto add_task = [&](Index task, Matrix& part) {
    const Index end = std::min(rows, (task + 1) * kTask);
    for (Index first = task * kTask; first < end; first += kRun)
      add(first, std::min(kRun, end - first), part);
  };
  team.parallel_sum(ceil_div(rows, kTask), total, std::cref(add_task), 10 * kRates.step * rows);
}

Design::Design(const Matrix& scores, std::span<const double> covariates, Index n_covariates,
               Rows rows, Index n_train, Team& team)
    : n_train(n_train),
      fixed(1 + n_covariates),
      storage(scores.rows() * (fixed + scores.cols())),
      columns(storage.data(), scores.rows(), fixed + scores.cols()) {
  const Index size = columns.cols();
  const auto n = static_cast<double>(n_train);
  const double tolerance = std::max(kEpsilon * std::max(n_train, size), kRankTolerance);
  to_raw.setIdentity(size, size);
  Vector raw_norms = Vector::Ones(size);
  Matrix sums;
  const auto load = [&](Index k, Index first, Index count) {
    if (k >= fixed) {
      columns.col(k).segment(first, count) = scores.col(k - fixed).segment(first, count);
      return;
    }
    for (Index i = first; i < first + count; ++i)
      columns(i, k) = covariates[rows[i] * n_covariates + k - 1];
  };
  // Loads column k, or takes `overlap` of the earlier ones off it. Measures what it holds of each.
  const auto sweep = [&](Index k, const Vector& overlap) {
    sums.resize(k + 1, 1);
    sum_over_rows(
        columns.rows(), sums,
        [&](Index first, Index count, Matrix& part) {
          auto run = columns.block(first, 0, count, k + 1);
          if (overlap.size() > 0) {
            run.col(k).noalias() -= run.leftCols(k) * overlap;
          } else {
            load(k, first, count);
          }
          const auto train = run.topRows(std::clamp<Index>(n_train - first, 0, count));
          part.col(0).noalias() += train.transpose() * train.col(k);
        },
        team);
    if (overlap.size() > 0) to_raw.col(k).noalias() -= to_raw.leftCols(k) * overlap;
    return std::sqrt(sums(k, 0) / n);
  };
  columns.col(0).setOnes();
  for (; rank < std::min(size, n_train); ++rank) {
    team.checkpoint();
    double norm = raw_norms[rank] = sweep(rank, {});
    for (int pass = 0; pass < 3 && sums.topRows(rank).norm() > kOrthogonalEnough * n * norm;
         ++pass) {
      norm = sweep(rank, sums.topRows(rank) / n);
    }
    // The ratio is, within a small factor, the least singular value of the normalised columns.
    if (!(norm > tolerance * to_raw.col(rank).cwiseProduct(raw_norms).norm())) break;
    columns.col(rank) *= 1 / norm;
    to_raw.col(rank) *= 1 / norm;
  }
}

}  // namespace latentcv::fpca
