// Least squares on the scores without forming those of the training curves. They are orthogonal,
// so each slope follows from X'y, which is a sum over the cells of the moments.
#pragma once

#include "fpca/regression.hpp"
#include "fpca/shared_products.hpp"
#include "plan/fold.hpp"

namespace latentcv::fpca {

/// A column per cell: the sums of (x - shift) (y - origin), of y - origin and of its square.
Matrix response_sums(const Predictors& x, const Dataset& data, const Draw& draw,
                     const CellMoments& moments, Team& team);

struct SummedDesign {
  /// Nothing if rounding in the moments could show in a slope.
  static std::optional<SummedDesign> of(const Predictors& x, const Fold& fold, const Basis& basis,
                                        const CellMoments& moments, Team& team);

  /// Nothing if the response's variance cancels in the sums.
  std::optional<Path> fit(const Matrix& sums, const Dataset& data) const;

  Index n_train;
  Codes cells;
  /// The training mean less the shift.
  Vector offset;
  /// They give scores with a mean square of 1.
  Matrix weights;
  /// A 1 and the scores of each test row.
  Matrix tested;
};

}  // namespace latentcv::fpca
