// Sums of outer products, a panel of vectors at a time, so that X is never copied.
#pragma once

#include "data/table.hpp"

namespace latentcv {

/// Writes vectors first..first+count-1 to `out`, `stride` apart.
using LoadVectors = std::function<void(Index first, Index count, double* out, Index stride)>;

/// The sum of v v' over `count` vectors of length `size`, each less its part along the orthonormal
/// columns of `removed`. Only the lower triangle of the first `size` rows is meaningful.
Matrix sum_of_squares(Index size, Index count, const LoadVectors& load, const Matrix& removed,
                      Team& team);

/// The transpose, with zeros below it up to a whole packet, as `multiply` needs its left side.
Matrix padded_transpose(const Eigen::Ref<const Matrix>& matrix);

}  // namespace latentcv
