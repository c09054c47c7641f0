// Householder QR and full eigendecomposition. Eigen's decompositions are slow to compile, so they
// are all in one file.
#pragma once

#include "support/parallel.hpp"

namespace latentcv {

/// R of the Householder factorisation Q R, with at most as many rows as columns.
Matrix triangular_factor(Matrix matrix, Team& team);

struct Orthogonalised {
  Matrix q;  ///< Orthonormal columns.
  Matrix r;
};

/// The thin Q R of a matrix with at least as many rows as columns.
Orthogonalised orthogonalise(Matrix matrix, Team& team);
/// The thin Q R of a few columns, where blocks would not pay.
Orthogonalised orthogonalise(Matrix matrix);

/// Descending eigenvalues, with an orthonormal vector for each.
struct Eigenpairs {
  Vector values;
  Matrix vectors;

  Index count() const { return values.size(); }
};

/// All the pairs of a symmetric matrix.
Eigenpairs symmetric_eigenpairs(const Matrix& symmetric);

}  // namespace latentcv
