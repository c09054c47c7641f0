#include "fpca/decomposer.hpp"

#include "fpca/smooth/errors.hpp"

namespace latentcv::fpca {
namespace {

// The seconds to sum `depth` outer products of vectors of `size` entries, loading included.
double squaring_seconds(double size, double depth) {
  return 2 * kRates.flop * size * (size + 40) * depth;
}
// The seconds for Lanczos to find a few eigenpairs of a matrix of this size.
double eigen_seconds(double size) { return 10 * kRates.step * size * (size + 300); }
double pass_seconds(double rows, double cols) { return 2 * kRates.copy * rows * cols; }
// The seconds to add up the moments of a training set's cells.
double adding_seconds(Index cells, double cols) { return kRates.copy / 4 * cells * square(cols); }

struct Cost {
  OperatorKind form;
  double shared_seconds, seconds_each, shared_bytes;
};

// Coordinates that fall, as wavenumbers do, are negated, which keeps their spacing.
std::vector<double> rising(std::vector<double> coordinates) {
  if (coordinates.empty() || coordinates.front() <= coordinates.back()) return coordinates;
  for (double& value : coordinates) value = -value;
  return coordinates;
}

}  // namespace

double moment_seconds(const Table& x, const DecompositionCounts& counts, double draws) {
  const auto n = static_cast<double>(x.rows), p = static_cast<double>(x.cols);
  return counts.passes * (squaring_seconds(p, n) + draws * pass_seconds(n, p)) +
         counts.sets * adding_seconds(counts.cells, p);
}

Grid grid_of(const Predictors& x, const Fpca& options) {
  return {x.shape, options.grid.empty() ? rising(x.coordinates) : options.grid};
}

Decomposer::Decomposer(const Predictors& x, const Fpca& options, const DecompositionCounts& counts,
                       std::optional<OperatorKind> forced)
    : x(x),
      grid(grid_of(x, options)),
      scale_channels(options.scale_channels),
      smoothing_(options.smoothing) {
  require(grid.points >= 2, "FPCA needs at least 2 points per curve.");
  if (smoothing_) {
    check_smoothing(*smoothing_, grid);
    return;
  }
  const auto n = static_cast<double>(x.table.rows), p = static_cast<double>(x.table.cols);
  const auto train = static_cast<double>(counts.train_rows), side = std::min(train, p);
  const auto matrices = static_cast<double>(scale_channels ? grid.channels : 1);
  const double pass = pass_seconds(train, p);
  const Cost costs[] = {
      {OperatorKind::raw, 0,
       squaring_seconds(side, train + p - side) + eigen_seconds(side) + 3 * pass, 0},
      {OperatorKind::gram, squaring_seconds(n, p),
       eigen_seconds(train) + kRates.step * matrices * square(train) +
           (counts.functions ? 3 * pass : 0),
       8 * matrices * square(n)},
      {OperatorKind::moments, counts.passes * squaring_seconds(p, n),
       eigen_seconds(p) + adding_seconds(counts.cells, p) + pass,
       4 * (counts.cells + 2) * square(p + 2)}};
  bytes_each_ = 12 * square(side) + 16 * (n + p) * std::min<double>(counts.components, side);
  require_memory(bytes_each_, "The FPCA of one training set",
                 "Use fewer curves, points or components.");

  const double affordable =
      std::max(2 * kBudget + (x.table.single_precision ? 1 : 2) * n * p, 16 * square(side));
  const auto total = [&](const Cost& cost) {
    return cost.shared_seconds + counts.sets * cost.seconds_each;
  };
  Index chosen = 0;
  for (Index form = 1; form < (counts.cells > 0 ? 3 : 2); ++form) {
    if (forced == costs[chosen].form || costs[form].shared_bytes > affordable) continue;
    // A single set gains nothing from sharing.
    if (forced == costs[form].form ||
        (counts.sets > 1 && total(costs[form]) < total(costs[chosen]))) {
      chosen = form;
    }
  }
  require_memory(costs[chosen].shared_bytes + bytes_each_, "The products that FPCA's folds share",
                 "Use fewer curves or points.");
  form_ = costs[chosen].form;
  scoring_seconds_ = 0.8 * pass;
  scoring_bytes_ = 14 * n * std::min<double>(counts.components, side);
  seconds_each_ = costs[chosen].seconds_each;
  // With shared products, a set holds only its packed triangle.
  if (form_ != OperatorKind::raw) bytes_each_ -= 8 * square(side);
}

void Decomposer::for_each_set(Index count, const std::function<void(Index)>& body,
                              double more_seconds, Team& team, bool all_scores) const {
  // Threads that share one eigenproblem meet at every step, so each takes sets of its own for as
  // long as memory allows, and the wait for the last one does not hold up a cancellation.
  const double seconds = seconds_each_ + more_seconds - (all_scores ? 0 : scoring_seconds_);
  const double bytes = bytes_each_ - (all_scores ? 0 : scoring_bytes_);
  const bool apart =
      count >= 2 * team.threads() && seconds < kLongTask && bytes <= 2 * team.bytes_per_thread();
  if (apart) return team.for_each_fit(count, body, count * seconds);
  team.for_each_task(count, body, seconds, bytes);
}

void Decomposer::prepare(Team& team) {
  if (smoothing_ && !smoother_) {
    constexpr double kTypicalSteps = 40;
    x.require_values();
    const ObservedCurves& curves = smoother_.emplace(x.table, grid, *smoothing_, team).curves();
    seconds_each_ = kTypicalSteps * evaluation_seconds(curves, first_codes(x.table.rows));
    bytes_each_ = 2.0 * square(grid.channels) * curves.bytes();
  }
  if (form_ == OperatorKind::gram && !grams_) grams_.emplace(x, grid, scale_channels, team);
}

void Decomposer::use_cells(Codes cells, Team& team) {
  moments_.emplace(x, grid, std::move(cells), team);
}

Basis Decomposer::complete(Rows train, Eigenpairs of_curves, Index count, Team& team) const {
  const bool by_curves = std::ssize(train) <= grid.columns() || of_curves.count() == count;
  if (form_ != OperatorKind::raw && of_curves.count() < count) ++redone_;
  if (!by_curves) of_curves = {};
  return decompose(training(train), centre(training(train), team),
                   by_curves ? Side::curves : Side::columns, std::move(of_curves), count, team);
}

Basis Decomposer::basis(Rows train, Index count, Team& team) const {
  if (smoother_) return smoother_->basis(train, count, scale_channels, team);
  if (moments_) {
    if (auto fit = moments_->fit(training(train), count, team)) {
      if (fit->second.count() < count) {
        ++redone_;
        fit->first = centre(training(train), team);
      }
      return decompose(training(train), std::move(fit->first), Side::columns,
                       std::move(fit->second), count, team);
    }
  }
  return complete(train, grams_ ? grams_->fit(train, count, team).pairs : Eigenpairs{}, count,
                  team);
}

std::optional<Basis> Decomposer::basis_from_moments(Rows train, Index count, Team& team) const {
  auto fit = moments_->fit(training(train), count, team);
  if (!fit || fit->second.count() < count) return {};
  Basis found = decompose(training(train), std::move(fit->first), Side::columns,
                          std::move(fit->second), count, team);
  if (found.count() < count) return {};
  return found;
}

Matrix Decomposer::scores(Rows rows, Index n_train, Index count, Team& team) const {
  const Rows train = rows.first(n_train);
  Basis found;
  if (grams_) {
    SharedGrams::Fit fit = grams_->fit(train, count, team);
    if (fit.pairs.count() == count) return grams_->scores(fit, rows, team);
    found = complete(train, std::move(fit.pairs), count, team);
  } else {
    found = basis(train, count, team);
  }
  return smoother_ ? smoother_->scores(found, rows, team) : found.scores(x.table, rows, team);
}

Matrix Decomposer::errors(const Basis& basis, Rows train, Rows rows, const Blocks& blocks,
                          Team& team, Matrix* scores) const {
  if (!smoother_) return curve_errors(x.table, rows, grid, basis, blocks, team, scores);
  return observed_errors(x.table, rows, train, grid, *smoother_, basis, blocks, team, scores);
}

}  // namespace latentcv::fpca
