#include "data/within_groups.hpp"

#include "latentcv/selection.hpp"
#include "support/buckets.hpp"

namespace latentcv {

void centre_rows_within(const Table& x, Rows rows, Rows groups, std::span<const double> weights,
                        double* out, Index out_stride, Team& team) {
  Codes group_of(x.rows, -1);
  for (Code row : rows) group_of[row] = groups[row];
  const Buckets members(group_of);
  const Vector zeros = Vector::Zero(x.cols);
  const auto row_of = [&](Code row) { return VectorMap(out + row * out_stride, x.cols); };
  // Differences of rounding go too. Scaling would not know them once the level is gone.
  const double rounding = constant_tolerance(x.rows);
  const auto centre = [&](Rows own, Vector& first, Vector& mean) {
    const auto has_weight = [&](Code row) { return weights.empty() || weights[row] != 0; };
    const bool all_count = std::ranges::none_of(own, has_weight);
    const Code origin = all_count ? own[0] : *std::ranges::find_if(own, has_weight);
    // About one of its own rows, a column that is constant in the group comes out as exact zeros.
    load_rows({x, zeros.data()}, {origin, 1}, 0, x.cols, first.data(), x.cols);
    mean.setZero();
    double counted = 1;
    for (Code row : own) {
      if (row == origin) continue;
      double* const values = row_of(row).data();
      load_rows({x, first.data()}, {row, 1}, 0, x.cols, values, 0);
      const double* const level = first.data();
      for (Index j = 0; j < x.cols; ++j)
        values[j] = std::abs(values[j]) > rounding * std::abs(level[j]) ? values[j] : 0;
      if (all_count || has_weight(row)) mean += row_of(row), ++counted;
    }
    mean /= counted;
    row_of(origin) = zeros - mean;
    for (Code row : own) {
      if (row != origin) row_of(row) -= mean;
    }
  };
  const Index step = std::max<Index>(1, members.size() / 256);
  const auto centre_some = [&](Index task) {
    Vector first(x.cols), mean(x.cols);
    for (Index group = task * step; group < std::min(members.size(), (task + 1) * step); ++group) {
      if (!members[group].empty()) centre(members[group], first, mean);
    }
  };
  team.parallel_for(ceil_div(members.size(), step), centre_some,
                    3 * kRates.copy * std::ssize(rows) * x.cols);
}

Array<double> centre_within(const Table& x, Rows groups, std::span<const double> weights,
                            const ExecutionOptions& execution) {
  check_layout(x);
  require(std::ssize(groups) == x.rows &&
              std::ranges::all_of(groups, [&](Code group) { return group >= 0; }),
          "groups needs one code, counted from 0, per row of X.");
  require(weights.empty() || std::ssize(weights) == x.rows, "There must be one weight per row.");
  Team team(execution.threads, execution.poll);
  scan_rows(x, team);
  Array<double> centred = large_array({x.rows, x.cols});
  double* const out = centred.values.data();
  // Single rows are slow to read from contiguous columns, so those are turned round first.
  const bool turns = x.col_stride != 1;
  const Vector zeros = Vector::Zero(x.cols);
  constexpr Index kRun = 64;
  team.parallel_for(
      turns ? ceil_div(x.rows, kRun) : 0,
      [&](Index run) {
        load_rows({x, zeros.data()}, RowSet(0, x.rows).part(run * kRun, kRun), 0, x.cols,
                  out + run * kRun * x.cols, x.cols);
      },
      kRates.copy * x.rows * x.cols);
  centre_rows_within(turns ? Table::row_major(out, x.rows, x.cols) : x, first_codes(x.rows), groups,
                     weights, out, x.cols, team);
  return centred;
}

}  // namespace latentcv
