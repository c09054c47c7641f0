// The linear assignment problem, by the Hungarian method.
#pragma once

#include "support/dense.hpp"

namespace latentcv {

/// The row of each column of a square matrix, one to one, that gives the largest sum of entries.
Codes best_assignment(const Matrix& gains);

}  // namespace latentcv
