// The orthogonalised design matrix of a regression on scores.
#pragma once

#include "support/memory.hpp"
#include "support/parallel.hpp"

namespace latentcv::fpca {

/// The columns 1, covariates, scores, made orthogonal in that order over the training rows. The
/// first columns then span the design of each smaller count.
struct Design {
  /// `covariates` holds `n_covariates` values per row, and `rows` picks one row for each of
  /// `scores`.
  Design(const Matrix& scores, std::span<const double> covariates, Index n_covariates, Rows rows,
         Index n_train, Team& team);

  Index n_train;
  /// The row of `columns` that holds the first curve after the training curves.
  Index first_other;
  /// The columns that every count has.
  Index fixed;
  /// The columns before the first that is constant, or follows from the earlier ones.
  Index rank = 1;
  Buffer storage;
  /// Training rows, then the others, each followed by zeros up to whole packets. Over the former,
  /// each column has a mean square of 1.
  Eigen::Map<Matrix> columns;
  /// Upper triangular: `columns` is the raw design times this.
  Matrix to_raw;
};

/// Sets `total` to what add(first row, rows, part) adds to `part` over short runs of `rows` rows.
void sum_over_rows(Index rows, Matrix& total, const std::function<void(Index, Index, Matrix&)>& add,
                   Team& team);

/// The longest such run.
inline constexpr Index kRun = 512;

}  // namespace latentcv::fpca
