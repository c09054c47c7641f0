// Intervals for a nested score, for the difference of two, and for new predictions.
#pragma once

#include "latentcv/validation.hpp"

namespace latentcv {

/// The outer predictions of a nested run, with what they are scored against. Tables are in C order,
/// and whatever a metric does not read may be empty.
struct OuterPredictions {
  Index samples = 0;
  /// One entry for each sample, as in `Inputs`. Of the weights, only the zeros have an effect.
  std::span<const double> y;
  std::span<const Code> labels;
  Code classes = 0;
  std::span<const Code> groups;
  std::span<const double> weights;
  /// One entry for each prediction, as in `NestedOutcome`.
  std::span<const Index> rows;
  std::span<const double> values, scores;
  std::span<const Code> predicted;
  /// One entry for each outer split. Repeats count up from 0.
  std::vector<Index> fold_sizes;
  Codes fold_repeats;
  std::span<const double> training_means, score_offsets, error_factors;
};

/// Borrows from the arrays of both arguments.
OuterPredictions outer_predictions(const Inputs& inputs, const NestedOutcome& outcome);

/// The groups, or without any the samples, that are tested and scored.
Index count_units(const OuterPredictions& predictions);

/// The metrics that `score_interval` takes.
std::vector<std::string> metrics_with_intervals();

struct ScoreInterval {
  double score = 0;  ///< The median of the repeats' pooled scores.
  double low = 0;
  double high = 0;
  /// Why the ends are NaN, as a clause; otherwise empty.
  std::string undefined;
  /// What the jackknife variance was multiplied by, for each end.
  double worse_factor = 0, better_factor = 0;
};

/// An approximate, conservative interval for the refitted model's score on new units, from a
/// jackknife over the units that refits nothing. `quantile` is Student's t with one degree of
/// freedom fewer than `count_units`, at 0.975 for a 95% interval.
///
/// Each repeat must test every scored sample once. The caller must see to it that the units are
/// independent; docs/simulations.md lists the designs on which the coverage was measured.
ScoreInterval score_interval(const std::string& metric, const OuterPredictions& predictions,
                             double quantile);

struct ScoreDifference {
  double difference = 0;  ///< The first score less the second; 0 if they agree up to rounding.
  /// Conservative. Refer the difference over this to the same t distribution.
  double standard_error = 0;
  /// Why both are NaN, as a clause; otherwise empty.
  std::string undefined;
};

/// Compares two runs on the same responses, groups and outer splits, which the caller must ensure.
ScoreDifference score_difference(const std::string& metric, const OuterPredictions& first,
                                 const OuterPredictions& second);

/// For each response, the distance from the refitted model's prediction within which a new unit's
/// observation lies with probability `level`. It is infinite if `level` is over G / (G + 1) for G
/// units, and NaN if a prediction is not finite.
std::vector<double> prediction_half_widths(const OuterPredictions& predictions, double level);

/// For each column of (rows, responses) residuals, an estimate of their standard deviation about 0
/// that outliers do not inflate. It passes over NaN.
std::vector<double> residual_scales(std::span<const double> residuals, Index responses);

}  // namespace latentcv
