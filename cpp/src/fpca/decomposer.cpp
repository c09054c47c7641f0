#include "fpca/decomposer.hpp"

namespace latentcv::fpca {
namespace {

constexpr const char* kFormNames[] = {"raw", "gram", "moments"};

// Rough seconds on one core. Only their ratios matter.
double squaring_seconds(double size, double depth) { return 2.7e-11 * size * (size + 40) * depth; }
double eigen_seconds(double size) { return 1e-8 * size * (size + 300); }
double pass_seconds(double rows, double cols) { return 8e-10 * rows * cols; }

struct Cost {
  double shared_seconds, seconds_each, shared_bytes;
};

}  // namespace

Decomposer::Decomposer(const Predictors& x, const Model& model, const DecompositionCounts& counts,
                       const std::string& forced)
    : x(x),
      grid(x.shape, model.grid.empty() ? x.grid : model.grid),
      scale_channels(model.scaling == Scaling::dimension_sd) {
  require(grid.points >= 2, "FPCA needs at least 2 points per curve.");
  require(scale_channels || model.scaling == Scaling::none || model.scaling == Scaling::center,
          "FPCA takes the scaling 'none' or 'dimension_sd'.");
  const auto n = static_cast<double>(x.table.rows), p = static_cast<double>(x.table.cols);
  const auto train = static_cast<double>(counts.train_rows), side = std::min(train, p);
  const auto matrices = static_cast<double>(scale_channels ? grid.channels : 1);
  const double pass = pass_seconds(train, p);
  const Cost costs[] = {
      {0, squaring_seconds(side, train + p - side) + eigen_seconds(side) + 3 * pass, 0},
      {squaring_seconds(n, p),
       eigen_seconds(train) + 1e-9 * matrices * square(train) + (counts.functions ? 3 * pass : 0),
       8 * matrices * square(n)},
      {counts.passes * squaring_seconds(p, n),
       eigen_seconds(p) + 1e-10 * counts.cells * square(p) + pass,
       4 * (counts.cells + 2) * square(p + 2)}};
  bytes_each_ = 12 * square(side) + 16 * (n + p) * std::min<double>(model.counts.back(), side);
  require_memory(bytes_each_, "The FPCA of one training set",
                 "Use fewer curves, points or components.");

  const double affordable =
      std::max(2 * kBudget + (x.table.single_precision ? 1 : 2) * n * p, 16 * square(side));
  const auto total = [&](const Cost& cost) {
    return cost.shared_seconds + counts.sets * cost.seconds_each;
  };
  Index chosen = 0;
  for (Index form = 1; form < (counts.cells > 0 ? 3 : 2); ++form) {
    if (forced == kFormNames[chosen] || costs[form].shared_bytes > affordable) continue;
    // A lone set gains nothing from sharing.
    if (forced == kFormNames[form] ||
        (counts.sets > 1 && total(costs[form]) < total(costs[chosen]))) {
      chosen = form;
    }
  }
  require_memory(costs[chosen].shared_bytes + bytes_each_, "The products that FPCA's folds share",
                 "Use fewer curves or points.");
  form_ = static_cast<SharedForm>(chosen);
  scoring_seconds_ = 0.8 * pass;
  scoring_bytes_ = 14 * n * std::min<double>(model.counts.back(), side);
  seconds_each_ = costs[chosen].seconds_each;
  // With shared products, a set holds only its packed triangle.
  if (form_ != SharedForm::raw) bytes_each_ -= 8 * square(side);
}

const char* Decomposer::form_name() const { return kFormNames[static_cast<int>(form_)]; }

void Decomposer::for_each_set(Index count, const std::function<void(Index)>& body,
                              double more_seconds, Team& team, bool all_scores) const {
  // Threads that share one eigenproblem meet at every step, so each takes sets of its own for as
  // long as memory allows, and the wait for the last one does not hold up a cancellation.
  const double seconds = seconds_each_ - !all_scores * scoring_seconds_ + more_seconds,
               bytes = bytes_each_ - !all_scores * scoring_bytes_;
  const bool apart =
      count >= 2 * team.threads() && seconds < kLongTask && bytes <= 2 * team.bytes_per_thread();
  if (apart) return team.for_each_fit(count, body, count * seconds);
  team.for_each_task(count, body, seconds, bytes);
}

void Decomposer::prepare(Team& team) {
  if (form_ == SharedForm::gram && !grams_) grams_.emplace(x, grid, scale_channels, team);
}

void Decomposer::use_cells(Codes cells, Team& team) {
  moments_.emplace(x, grid, std::move(cells), team);
}

Basis Decomposer::complete(Rows train, Eigenpairs of_curves, Index count, Team& team) const {
  const bool by_curves = std::ssize(train) <= grid.columns() || of_curves.count() == count;
  if (!by_curves) of_curves = {};
  return decompose(training(train), centre(training(train), team),
                   by_curves ? Side::curves : Side::columns, std::move(of_curves), count, team);
}

Basis Decomposer::basis(Rows train, Index count, Team& team) const {
  if (moments_) {
    if (auto fit = moments_->fit(training(train), count, team)) {
      if (fit->second.count() < count) fit->first = centre(training(train), team);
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
  return found.scores(x.table, rows, team);
}

}  // namespace latentcv::fpca
