// The responses or classes in an orthonormal basis of the fewest columns.
#pragma once

#include "support/parallel.hpp"

namespace latentcv {

class Dataset;

/// The response in as few columns as hold it exactly: y = offset + (row - origin) * basis'.
/// G classes need G - 1 contrasts, and more responses than rows need only as many as the rows.
/// The basis is orthonormal, so models and squared errors are the same in either form.
class ResponseBasis {
 public:
  /// Unless `centred`, the offset is zero. Numeric responses are kept as they are unless `reduced`.
  ResponseBasis(const Dataset& data, bool centred, bool reduced, Team& team);

  const bool centred;
  Index width = 0;
  Vector origin;
  Vector offset;
  Matrix basis;  ///< Empty for the identity.

  const double* row(Code y_row) const {
    return values_ + (labels_ ? labels_[y_row] : y_row) * width;
  }
  /// Writes the rows less `about` to the leading columns of `out`.
  void gather(Rows y_rows, const double* about, Eigen::Ref<Matrix> out) const;
  /// Rows of `width` columns, as rows of the original responses, without the offset.
  Matrix expand(const Eigen::Ref<const Matrix>& rows) const;
  /// A mean of rows of y, in these columns and less the origin.
  Vector reduce(const Vector& mean) const;

 private:
  RowMatrix own_;
  const double* values_ = nullptr;
  const Code* labels_ = nullptr;
};

}  // namespace latentcv
