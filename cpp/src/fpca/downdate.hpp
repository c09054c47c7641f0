// The leading eigenpairs of a diagonal matrix less a square, from the roots of the secular equation
// (Bunch, Nielsen and Sorensen 1978; Li 1993, LAPACK Working Note 89).
#pragma once

#include <optional>

#include "linalg/factorisations.hpp"

namespace latentcv::fpca {

/// The `count` leading pairs of diag(values) - removed removed', in a time proportional to their
/// size. `values` are positive and descending, and the first count + 1 are distinct.
///
/// Gives nothing if `removed` takes away nearly all of some leading direction, as the difference
/// would then have lost digits.
std::optional<Eigenpairs> downdated_eigenpairs(const Vector& values, Vector removed, Index count);

}  // namespace latentcv::fpca
