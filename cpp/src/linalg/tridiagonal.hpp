// The leading eigenpairs of a symmetric tridiagonal matrix. Values come from bisection on Sturm
// counts, finished by Laguerre's iteration, and vectors from inverse iteration.
#pragma once

#include "support/parallel.hpp"

namespace latentcv {

/// A borrowed symmetric tridiagonal matrix whose eigenvalues lie between 0 and about 1.
struct TridiagonalView {
  const double* diagonal;
  const double* off;  ///< off[i] joins rows i and i + 1.
  Index size;
};

/// The `count` largest eigenvalues, descending.
Vector largest_eigenvalues(const TridiagonalView& matrix, Index count, Team& team);

/// Orthonormal eigenvectors for the first `count` of those `values`, which may be tied.
Matrix eigenvectors(const TridiagonalView& matrix, const Vector& values, Index count, Team& team);

}  // namespace latentcv
