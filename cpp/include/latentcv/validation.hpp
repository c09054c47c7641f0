// Cross-validation, nested cross-validation and the permutation test.
#pragma once

#include <array>
#include <map>
#include <string>
#include <utility>

#include "latentcv/data.hpp"
#include "latentcv/folds.hpp"
#include "latentcv/model.hpp"
#include "latentcv/scoring.hpp"
#include "latentcv/status.hpp"

namespace latentcv {

/// The forms in which a run can hold X. All give the same answer to rounding.
enum class OperatorKind {
  raw,      ///< X itself.
  factor,   ///< L of the LQ factorisation of X.
  gram,     ///< One Gram or kernel matrix of all the rows.
  panel,    ///< X, applied twice with each fit's scales in between.
  fold,     ///< A Gram or kernel matrix per fold.
  basis,    ///< A tridiagonalised Gram or kernel matrix per fold.
  moments,  ///< Sums of products of the columns, per cell of rows.
};
inline constexpr std::array kOperatorNames{"raw",  "factor", "gram",   "panel",
                                           "fold", "basis",  "moments"};

/// For each operator that ran, the number of splits whose fit it finished. It passes a fit whose
/// digits run out to a more stable operator. FPCA leaves out the fits that it redid from their
/// rows.
using FinishedFits = std::map<OperatorKind, Index>;

struct Options {
  Folds outer;                       ///< Also the folds of `cross_validate`.
  Folds inner = {kOtherOuterFolds};  ///< Unused with one candidate, unless it is calibrated.
  Index repeats = 1;
  /// Whether a splitter looks at X's values. Each permutation then moves y, and splits anew.
  bool splits_by_x = false;
  Metric metric;
  Aggregate aggregate = Aggregate::pooled;
  Rule rule;
  std::uint64_t seed = 0;
  int threads = 1;  ///< Never changes a bit of the answer.
  /// Whether `cross_validate` returns every candidate's held-out predictions.
  bool predictions = true;
  /// Whether `nested_cv` also selects on all rows, where its outer fits suffice for that.
  bool final_selection = true;
  /// Overrides the cost estimate, for the models that this operator can serve.
  std::optional<OperatorKind> forced_operator;
  /// Gets the share done, about ten times a second on the calling thread. Throw to cancel.
  std::function<void(double)> progress;
};

/// One row per selection, one column per candidate. Candidates run over models, then counts.
struct ValidationCurves {
  Array<double> pooled, mean, sd, se;
  Array<Code> n_folds;
  std::vector<double> baseline;
  Codes chosen;
};

/// What happened in each split. An outer split of a nested run records only its chosen candidate.
struct Outcome {
  Array<Code> partitions;
  std::vector<Split> splits;  ///< Each outer split is followed by its inner splits.
  std::vector<Index> n_train, n_test;
  Array<Index> class_counts;
  Array<double> fold_scores;
  Array<Code> effective, status;
  ValidationCurves curves;
  /// For each candidate, a code that it shares with those that differ only in `n_variables` and
  /// count; and the sum of its `n_variables`, the largest `Code` for all, or 0 if it has none.
  Codes paths, sizes;
  /// If a flat selection chose a calibrated model, what its held-out predictions give for the
  /// counts from 1 to the chosen one, or to the rank: (counts, 1 + classes), each slope first.
  Array<double> calibration;
  FinishedFits operators;
};

/// Predictions are (candidates, rows, ...), averaged or voted over the times a row was tested.
/// Class scores are the predicted 0/1 columns or probabilities, whatever the decision rule.
struct FlatOutcome : Outcome {
  Codes n_tested;
  Array<double> values, scores;
  Array<Code> labels;
  /// (candidates, splits, classes): the training rows' mean scores, which AUROC subtracts.
  Array<double> score_offsets;
  /// (candidates, rows), as `CandidateScores` takes them. Empty if they follow from the above.
  Array<double> squared_errors;
};

/// Predictions have one row for each test row of each outer split.
struct NestedOutcome : Outcome {
  std::vector<double> repeat_scores;
  double score = 0;  ///< The median over repeats.
  double baseline = 0;
  std::vector<Index> rows;
  Array<double> values, scores;
  Codes labels;
  /// For each row of X, its commonest label, or -1. The mean score breaks ties.
  Codes voted;
  /// One row per outer split, as `MetricInputs` takes them. The last is empty without `scale_y`.
  Array<double> training_means, score_offsets, error_factors;
  std::vector<double> r2y;
  /// Whether the inner folds were the other outer folds.
  bool inner_is_outer = false;
  /// If so, the selection on all rows that `cross_validate` would make on the outer folds.
  std::optional<Outcome> final_selection;
  /// The number of fixed, stratified cells that every repeat's outer folds were made of, or 0.
  Index fold_cells = 0;
};

/// What a permutation exchanges.
enum class Scheme { rows, blocks, groups, within_groups };

/// Draws `first` to `first + count - 1` of a test of `total` draws. A draw's score does not depend
/// on which others run with it.
struct Draws {
  Scheme scheme = Scheme::rows;
  Index first = 0;
  Index count = 999;
  Index total = 999;
  /// Shifts the rows, or the groups in order of appearance, round a circle in place of shuffling
  /// them. This suits series. `Scheme::rows` then allows groups.
  bool circular = false;
  /// A code per row, from 0, or none. Rows are then exchanged only with rows of the same code, and
  /// groups with groups whose rows have the same codes. It cannot go with `circular`.
  std::span<const Code> within = {};
};

struct NullScores {
  std::vector<double> scores;
  /// Each draw's "q2y" and "r2y", as medians over the repeats, and the correlation of its response
  /// with the real one, as the mean over the responses or 0/1 columns that vary.
  std::vector<double> q2y, r2y, similarity;
  std::vector<std::pair<Index, std::string>> errors;  ///< Each draw that scored NaN, and why.
  bool folds_rebuilt = false;                         ///< Whether each draw made its folds anew.
  /// Whether units were exchanged only within cells that no split divides, which leaves every
  /// training set its rows. That is done where it is exact and costs little power.
  bool within_cells = false;
  FinishedFits operators;
};

/// A calibrated model is calibrated in each training set, on the default inner folds.
FlatOutcome cross_validate(const Data& data, std::span<const Model> models, const Options& options);
NestedOutcome nested_cv(const Data& data, std::span<const Model> models, const Options& options);
/// The `score` of `nested_cv` after each draw has broken the link between X and all else.
NullScores null_scores(const Data& data, std::span<const Model> models, const Options& options,
                       const Draws& draws);

/// The processors that the affinity mask and any CPU quota allow, up to OpenMP's present limit or,
/// in a build without it, OMP_NUM_THREADS.
int max_threads();

}  // namespace latentcv
