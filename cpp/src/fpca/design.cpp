#include "fpca/design.hpp"

#include <cmath>

#include "linalg/gemm.hpp"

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
  if (rows <= kRun) return total.setZero(), add(0, rows, total);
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
      first_other(padded(n_train)),
      fixed(1 + n_covariates),
      storage(padded_stride(first_other + scores.rows() - n_train) * (fixed + scores.cols())),
      columns(storage.data(), padded_stride(first_other + scores.rows() - n_train),
              fixed + scores.cols()) {
  const Index size = columns.cols();
  const auto n = static_cast<double>(n_train);
  const double tolerance = std::max(kEpsilon * std::max(n_train, size), kRankTolerance);
  to_raw.setIdentity(size, size);
  Vector raw_norms = Vector::Ones(size);
  Matrix sums;
  const auto load = [&](Index k, Index first, Index count) {
    columns.col(k).segment(first, count).setZero();
    // The curves begin..end-1 lie `gap` rows further down.
    const auto copy = [&](Index begin, Index end, Index gap) {
      begin = std::max(begin, first - gap), end = std::min(end, first + count - gap);
      if (begin >= end) return;
      auto run = columns.col(k).segment(begin + gap, end - begin);
      if (k == 0) run.setOnes();
      if (k >= fixed) run = scores.col(k - fixed).segment(begin, end - begin);
      for (Index i = begin; k > 0 && k < fixed && i < end; ++i)
        run[i - begin] = covariates[rows[i] * n_covariates + k - 1];
    };
    copy(0, n_train, 0);
    copy(n_train, scores.rows(), first_other - n_train);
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
  load(0, 0, columns.rows());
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
