#pragma once

#include "data/table.hpp"

namespace latentcv {

/// A rectangle of a shifted table, which has no factors.
struct Patch {
  const Shifted& x;
  Index first_row, rows, first_col, cols;
};

// Products with one vector, which read X where it lies: copying it would cost as much again.
// Vectors are indexed by the rows and columns of the whole table.

/// out += X in.
void add_times(const Patch& patch, const double* in, double* out);
/// out += X' in, and unless it is null, squares += (X o X)' in.
void add_transposed_times(const Patch& patch, const double* in, double* out, double* squares);
/// there += X in, and then back += X' (weights o there), for a patch of whole, contiguous rows.
void add_there_and_back(const Patch& patch, const double* in, const double* weights, double* there,
                        double* back);

}  // namespace latentcv
