// The inverse Cholesky factor of a small matrix. At these sizes the time goes in waiting for each
// pivot, so the inverse comes at no cost beside the factor, and solves with it wait for nothing.
#pragma once

#include "linalg/gemm.hpp"

namespace latentcv::fpca {

/// W = L^-T, for the Cholesky factor L of a matrix A. So W' A W is the identity.
class Whitener {
 public:
  /// Reads the lower triangle of `size` padded columns. Returns false, and leaves the identity,
  /// unless they are definite.
  bool factor(Columns<const double> matrix, Index size);

  /// W, with zeros under its diagonal.
  Columns<const double> columns() const { return {stacked_.data() + height_, 2 * height_}; }
  double log_determinant_of_factor() const;

  /// Replace a padded vector by W or W' times it.
  void apply(double* vector) const;
  void apply_transposed(double* vector) const;

 private:
  Index height_ = 0;
  /// L above W.
  Matrix stacked_;
};

}  // namespace latentcv::fpca
