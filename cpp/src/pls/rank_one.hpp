// The best rank-one approximation of an array, by alternating least squares.
#pragma once

#include "linalg/leading_eigenpair.hpp"
#include "support/parallel.hpp"

namespace latentcv {

/// The outer product of unit vectors that is closest to an array.
struct RankOne {
  std::vector<Vector> modes;
  Index sweeps = 0;
  bool converged = true;
};

/// For two modes, from the pair of the matrix that has a column for each index of the first.
RankOne rank_one(SingularPair pair);

/// `values` is a non-zero array of this `shape` in C order. With three or more modes, sweeps go on
/// until no vector moves by `tolerance`; a tolerance of 0 runs them all.
RankOne rank_one(const Vector& values, std::span<const Index> shape, Index most_sweeps,
                 double tolerance, Team& team);

/// The same for an array whose `masked` cells are unknown, and hold zeros. Sweeps go on until the
/// `masked_product` moves by less than `tolerance`.
RankOne masked_rank_one(const Vector& values, std::span<const Index> shape,
                        std::span<const Index> masked, Index most_sweeps, double tolerance,
                        Team& team);

/// Writes the outer product in C order, with zeros in the `masked` cells, and at unit length if
/// there are any.
void masked_product(std::span<const Vector> modes, std::span<const Index> masked, Vector& product);

}  // namespace latentcv
