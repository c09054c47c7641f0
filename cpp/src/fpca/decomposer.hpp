// Chooses the products that FPCA's training sets share, and decomposes each set.
#pragma once

#include "fpca/reconstruction.hpp"
#include "fpca/shared_products.hpp"
#include "fpca/smooth/smoother.hpp"
#include "latentcv/validation.hpp"

namespace latentcv::fpca {

/// The decompositions of a whole run.
struct DecompositionCounts {
  Index components = 1;
  double sets = 1;
  Index train_rows = 0;  ///< The size of the largest set.
  /// Whether eigenfunctions are needed, and not just scores.
  bool functions = true;
  /// Passes over X that would gather the moments of cells, and the cells held at once. 0 if none
  /// can.
  double passes = 0;
  Index cells = 0;
};

/// The seconds to gather the cells' moments, and their sums with the responses of `draws` in each
/// pass, and to add them up for every set.
double moment_seconds(const Table& x, const DecompositionCounts& counts, double draws);

/// The grid that the options give, or else the coordinates of X.
Grid grid_of(const Predictors& x, const Fpca& options);

/// Fits FPCA to training sets of one X. Every operator gives the same answer to rounding, as a set
/// goes back to its own rows for whatever the shared products cannot resolve.
class Decomposer {
 public:
  /// Takes the fastest operator that fits in memory, unless `forced` names one that can serve.
  /// Throws std::invalid_argument at a bad grid, and TooLargeError.
  Decomposer(const Predictors& x, const Fpca& options, const DecompositionCounts& counts,
             std::optional<OperatorKind> forced = {});

  const Predictors& x;
  const Grid grid;
  const bool scale_channels;

  /// What the training sets start from: `raw`, `gram` or `moments`.
  OperatorKind form() const { return form_; }
  /// The number of training sets so far that had to go back from the shared products to their rows.
  Index redone() const { return redone_; }

  /// Runs body(0..count-1), each of which makes one fit and then takes `more_seconds`. Without
  /// `all_scores`, none holds the scores of its training curves.
  void for_each_set(Index count, const std::function<void(Index)>& body, double more_seconds,
                    Team& team, bool all_scores = true) const;

  /// Call before the fits. Threads may then share this.
  void prepare(Team& team);
  /// The moments operator needs this too: the fits that follow train on unions of these `cells`.
  void use_cells(Codes cells, Team& team);

  const CellMoments& moments() const { return *moments_; }
  /// Null unless the curves are smoothed.
  const Smoother* smoother() const { return smoother_ ? &*smoother_ : nullptr; }

  Basis basis(Rows train, Index count, Team& team) const;
  /// The basis, if the moments alone resolve all of it.
  std::optional<Basis> basis_from_moments(Rows train, Index count, Team& team) const;
  /// The scores of `rows` in the fit to the first `n_train`, up to sign, as many as the rank
  /// allows.
  Matrix scores(Rows rows, Index n_train, Index count, Team& team) const;
  /// The `curve_errors` of `rows` in the fit to `train`, over the cells that they have.
  Matrix errors(const Basis& basis, Rows train, Rows rows, const Blocks& blocks, Team& team,
                Matrix* scores = nullptr) const;

 private:
  Training training(Rows train) const { return {x.table, grid, scale_channels, train}; }
  Basis complete(Rows train, Eigenpairs of_curves, Index count, Team& team) const;

  OperatorKind form_ = OperatorKind::raw;
  mutable std::atomic<Index> redone_ = 0;
  double seconds_each_ = 0;
  double bytes_each_ = 0;
  /// The part of each that goes to the training scores.
  double scoring_seconds_ = 0, scoring_bytes_ = 0;
  std::optional<SharedGrams> grams_;
  std::optional<CellMoments> moments_;
  const std::optional<Smoothing> smoothing_;
  std::optional<Smoother> smoother_;
};

}  // namespace latentcv::fpca
