// The leading eigenpair of a symmetric matrix: by repeated squaring and Chebyshev's iteration if it
// is small, and else by Lanczos.
#pragma once

#include "linalg/lanczos.hpp"

namespace latentcv {

/// The largest eigenvalue of a positive semi-definite matrix, and its unit eigenvector.
/// The vector is accurate to 1e-12 over the relative gap to the next one, however small that is.
struct Eigenpair {
  double value = 0;
  Vector vector;
};

Eigenpair leading_eigenpair(const Matrix& symmetric);

/// Up to `count` leading pairs at once, as far as rounding resolves them.
Eigenpairs leading_eigenpairs(const Matrix& symmetric, Index count);

/// left' * right, which must be symmetric but for rounding.
Matrix symmetric_product(const Eigen::Ref<const Matrix>& left,
                         const Eigen::Ref<const Matrix>& right);

/// The leading right singular vector and the singular value squared, from the smaller square.
Eigenpair leading_right(const Eigen::Ref<const Matrix>& matrix);

/// The leading singular vectors, with signs that make left' * matrix * right positive.
struct SingularPair {
  Vector left, right;
};

SingularPair leading_singular_pair(const Eigen::Ref<const Matrix>& matrix);

/// A matrix that is stored by column and has a norm near 1, and the place for its pair.
struct SingularTask {
  const double* matrix;
  SingularPair* pair;
};

/// Up to this length of the shorter side, matrices are solved faster side by side than one by one.
inline constexpr Index kLargestSideBySide = 16 * kPacket;

/// The pairs of many matrices of one shape. A pair's bits do not depend on the others.
void leading_singular_pairs(Index rows, Index cols, std::span<const SingularTask> tasks);

}  // namespace latentcv
