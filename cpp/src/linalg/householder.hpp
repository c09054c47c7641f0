// Householder's reduction of a symmetric matrix to tridiagonal form.
#pragma once

#include "linalg/gemm.hpp"
#include "support/memory.hpp"

namespace latentcv {

/// A symmetric matrix as Q T Q', for a tridiagonal T. Q is kept as its reflections, which take half
/// the room of the matrix.
class TridiagonalForm {
 public:
  TridiagonalForm() = default;
  /// Reads only entries above the diagonal or within a packet of it.
  explicit TridiagonalForm(const Eigen::Ref<const Matrix>& symmetric);

  const Vector& diagonal() const { return diagonal_; }
  /// Entry i joins rows i and i + 1.
  const Vector& off_diagonal() const { return off_diagonal_; }

  /// out = T in.
  void times(const double* in, double* out) const;
  /// Replaces each row r of `rows` with r Q. Its bits do not depend on the other rows.
  void rotate(Eigen::Ref<Matrix> rows) const;

 private:
  double* column(Index j) const;
  void update_and_multiply(Index size, const double* v, const double* w, const double* u,
                           double* out) const;

  Vector diagonal_, off_diagonal_;
  /// Column j down to the end of the band that holds row j. In the end it is the vector u of the
  /// reflection I - u u' that cleared it, which is zero from row j on.
  Buffer values_;
  /// The inner products of each u with the others of its band.
  Matrix overlaps_;
};

}  // namespace latentcv
