// A symmetric matrix in packed storage, and its product with a vector.
#pragma once

#include "linalg/gemm.hpp"
#include "support/memory.hpp"
#include "support/parallel.hpp"

namespace latentcv {

/// One triangle of a symmetric matrix, in the order in which `apply` reads it. Products with a
/// vector are bound by memory traffic, which this halves.
class PackedSymmetric {
 public:
  static constexpr Index kSide = std::max<Index>(4, kPacket);

  /// column(j, out) writes out[j..size-1], the entries of column j on and below the diagonal.
  /// Threads call it at once.
  PackedSymmetric(Index size, const std::function<void(Index, double*)>& column, Team& team);

  Index size() const { return size_; }
  /// The length of the vectors that `apply` takes and gives, which end in zeros.
  Index padded_size() const { return blocks_ * kSide; }
  const Vector& diagonal() const { return diagonal_; }
  double trace() const { return trace_; }

  /// `out` is one column.
  void apply(const double* vector, Matrix& out, Team& team) const;

 private:
  double* band(Index block) const;
  void apply_band(Index block, const double* vector, double* out) const;

  Index size_;
  Index blocks_;
  Index tasks_;
  Vector diagonal_;
  double trace_ = 0;
  Buffer values_;
};

}  // namespace latentcv
