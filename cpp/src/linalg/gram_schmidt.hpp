// Gram-Schmidt with reorthogonalisation, for vectors that carry extra entries.
#pragma once

#include "support/dense.hpp"

namespace latentcv {

/// How the vectors of one inner-product space are stored. A linear combination acts on all `length`
/// entries. An inner product reads `dot_length` entries, from the start of one vector and from
/// `dot_offset` in the other. The remaining entries hold linear functions of the vector, such as
/// its values on held-out rows, and would be wrong after a change to single entries.
struct Space {
  Index length = 0;
  Index dot_length = 0;
  Index dot_offset = 0;

  double dot(const double* a, const double* b) const {
    return ConstVectorMap(a, dot_length).dot(ConstVectorMap(b + dot_offset, dot_length));
  }
};

/// Removes from `vector` its part along the first `count` orthonormal columns of `basis`, and
/// returns the squared norm of the rest. Adds the `count` coefficients to `overlaps`, unless null.
double orthogonalise(const Space& space, const Matrix& basis, Index count, double* vector,
                     double* overlaps = nullptr);

}  // namespace latentcv
