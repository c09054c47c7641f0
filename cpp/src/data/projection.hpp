// Scores of all the rows of a table, for a fitted model whose arrays are in C order.
#pragma once

#include "data/table.hpp"

namespace latentcv {

/// Writes `values` to `out` in C order. Column j is multiplied by factors[j], if there are any.
void write_rows(const Eigen::Ref<const Matrix>& values, double* out,
                const double* factors = nullptr);

/// `values` in C order, likewise.
Array<double> to_rows(const Eigen::Ref<const Matrix>& values, const double* factors = nullptr);

/// Z times `weights`. Unlike `project` it reads them where they lie, since for a few rows a copy
/// would cost more than the product.
Matrix project_in_place(const Shifted& z, ConstRowMap weights, Team& team);

/// Gets the scores T of the rows from `first` on, and the squared norm of each row of Z - T P'. Any
/// thread may call it.
using UseScores = std::function<void(Index first, const Eigen::Ref<const Matrix>& scores,
                                     const Eigen::Ref<const Vector>& residuals)>;

/// Finds T = Z `weights` and the residuals about the `loadings` P, in one pass unless Z is wide.
void project_with_residuals(const Shifted& z, const Eigen::Ref<const Matrix>& weights,
                            const Matrix& loadings, Team& team, const UseScores& use);

}  // namespace latentcv
