// The error of rebuilding curves from their scores.
#pragma once

#include "fpca/basis.hpp"
#include "latentcv/model.hpp"

namespace latentcv::fpca {

/// How a curve is cut up to be scored.
struct Blocks {
  /// One block, which supplies its own scores: plain projection.
  Blocks() = default;
  /// Each block is hidden in turn, with `buffer` more on either side, and predicted from the rest.
  /// Throws std::invalid_argument if that would hide a whole curve.
  Blocks(const Fpca& options, const Grid& grid);

  Index count = 1;
  Index buffer = 0;
  bool hidden = false;
};

/// (rows, 1 + components): each curve's root mean squared error with 0, 1, ... components; in data
/// units for projection, in scaled units for hidden blocks. It stops short of the first component
/// that the visible points of some block cannot determine.
/// Without hidden blocks, it can leave the curves' `scores` as well.
Matrix curve_errors(const Table& x, RowSet rows, const Grid& grid, const Basis& basis,
                    const Blocks& blocks, Team& team, Matrix* scores = nullptr);

}  // namespace latentcv::fpca
