#pragma once

#include "fpca/symmetric.hpp"

namespace latentcv::fpca {

/// Descending eigenvalues, with an orthonormal vector for each.
struct Eigenpairs {
  Vector values;
  Matrix vectors;

  Index count() const { return values.size(); }
};

/// The `count` leading pairs of a positive semi-definite matrix, within the space orthogonal to the
/// orthonormal columns of `excluded`. Repeated eigenvalues appear as often as they occur.
///
/// A matrix of cross-products is only known to rounding of its norm, plus any `cancelled` part that
/// centring took off. If that leaves a wanted pair uncertain, only the pairs that are large beside
/// the norm come back, and the rest must be sought in data from which these have been removed.
Eigenpairs resolved_eigenpairs(const Symmetric& matrix, const Matrix& excluded, Index count,
                               double cancelled, Team& team);

}  // namespace latentcv::fpca
