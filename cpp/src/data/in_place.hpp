// Products of X and X' with a few vectors. They read X where it lies, since copying it would cost
// as much again.
#pragma once

#include "data/table.hpp"

namespace latentcv {

/// A rectangle of a shifted table. Only `add_squared_residuals` applies its factors.
struct Patch {
  const Shifted& x;
  Index first_row, rows, first_col, cols;
};

// Vectors are indexed by the rows and columns of the whole table.

using Vectors = const Eigen::Ref<const Matrix>&;

/// out += X in.
void add_times(const Patch& patch, Vectors in, Eigen::Ref<Matrix> out);
/// out += X' in.
void add_transposed_times(const Patch& patch, Vectors in, Eigen::Ref<Matrix> out);
/// sums += X' weights, and squares += (X o X)' weights.
void add_column_sums(const Patch& patch, const double* weights, double* sums, double* squares);
/// image = X in, and normal += X' (weights o image), for a patch of whole, contiguous rows.
void add_normal_product(const Patch& patch, const double* in, const double* weights, double* image,
                        double* normal);
/// out += the squared norm of each row of X diag(factors) - scores * loadings'.
void add_squared_residuals(const Patch& patch, Vectors scores, Vectors loadings, double* out);

}  // namespace latentcv
