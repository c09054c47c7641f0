// The lower part of a matrix that starts with a symmetric square, stored as products make it.
#pragma once

#include "linalg/gemm.hpp"
#include "support/memory.hpp"
#include "support/parallel.hpp"

namespace latentcv {

/// A matrix whose first `cols` rows are symmetric. It holds each strip of `kStrip` rows up to the
/// end of the strip's own square on the diagonal, which halves the work to fill it and to read it.
class LowerStrips {
 public:
  using Strip = Eigen::Map<Matrix, 0, Eigen::OuterStride<>>;

  LowerStrips() = default;
  /// The entries are not set. There are at least as many rows as columns. It can take over the
  /// `room` of an earlier matrix, as new pages of memory take long to get.
  LowerStrips(Index rows, Index cols, Buffer room = {});
  Buffer release() { return std::exchange(values_, {}); }

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  Index strips() const { return ceil_div(rows_, kStrip); }
  /// The rows from index * kStrip, with a stride of `kStrip`.
  Strip strip(Index index) const;
  /// The diagonal of the square.
  Vector diagonal() const;

  /// The first `rows` rows, which are the square or more, times a vector. The bits do not depend on
  /// the threads.
  Vector times(Index rows, const Eigen::Ref<const Vector>& vector, Team& team) const;
  /// The rows below the square times several vectors.
  Matrix below_times(const Matrix& vectors, Team& team) const;
  /// Writes the whole matrix.
  void expand(Eigen::Ref<Matrix> out, Team& team) const;

 private:
  Index rows_ = 0, cols_ = 0;
  std::vector<Index> starts_;
  Buffer values_;
};

}  // namespace latentcv
