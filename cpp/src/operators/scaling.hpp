// Each fold's column means and scales, and tests of whether they have lost digits.
#pragma once

#include "data/table_products.hpp"
#include "operators/operator_lane.hpp"

namespace latentcv {

/// A lane's scaling, with the squared norms that bound the rounding of its products.
struct Scaled {
  ColumnScaling columns;
  double z_squared_norm = 0;        ///< The squared norm of Z.
  double shifted_squared_norm = 0;  ///< That of the scaled table that products use.
};

/// Whether some variance loses its digits as a difference of these sums, over rows of this weight.
bool variances_cancel(const Vector& sums, const Vector& squares, double total);

/// The scaling, from the weighted sums of each shifted column and of its squares over the fold's
/// training rows. Columns whose variance cancels are read again, which needs the fold's rows to be
/// listed.
Scaled scale_columns(const LaneConfig& config, const Fold& fold, const Shifted& x, Vector sums,
                     Vector squares);

/// Scales the folds of several jobs in one pass, calling `use(index, scaling)` on any thread.
/// `x` is shifted by a typical row.
void scale_folds(const LaneConfig& config, std::span<const Job> jobs,
                 std::span<const Fold* const> folds, const TableProducts& x, Team& team,
                 const std::function<void(Index, Scaled)>& use);

/// Whether an unscaled fold varies so little, beside the size of X's values, that columns which are
/// constant up to rounding could matter. Only an operator that sees the columns can drop them.
bool near_rounding(const LaneConfig& config, const Fold& fold, double z_squared_norm);

/// Whether a few of the fold's training rows lie much closer to one another than to the shift, as
/// when that was taken from wild held-out rows.
bool far_from_shift(const Shifted& x, const Fold& fold);

/// Whether a fold cut from the Gram matrix of all rows must be redone about its own centre.
bool loses_precision_in_shared_matrix(const LaneConfig& config, const Fold& fold, double trace);

/// The scaling of one fold, about its own typical row, which is left in `shift`.
Scaled scale_fold(const LaneConfig& config, const Fold& fold, const Table& table, Vector& shift,
                  Team& team);

}  // namespace latentcv
