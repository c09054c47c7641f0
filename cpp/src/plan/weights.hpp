// How sample weights and class weights combine in a training set.
#pragma once

#include "data/dataset.hpp"
#include "latentcv/model.hpp"

namespace latentcv {

/// Whether the model gives any row a weight other than 1.
bool is_weighted(const Dataset& data, const ClassWeights& class_weights);

/// The sample weights of a training set, with an entry per class, or just one for a regression.
struct WeightTotals {
  Eigen::ArrayXd counts;   ///< The number of rows with a positive weight.
  Eigen::ArrayXd weights;  ///< The sum of those weights.
};

/// A row's weight in the fit is its sample weight, times its entry of `of_class`, times `scale`.
struct WeightFactors {
  Eigen::ArrayXd of_class;
  /// Weights count as frequencies, so that those averaging under 1 would stand for fewer rows than
  /// there are. This raises them to an average of 1, before and after the class weights.
  double scale = 1;
};

/// Throws std::invalid_argument if no row is left with any weight.
WeightFactors weight_factors(const ClassWeights& class_weights, const WeightTotals& totals);

}  // namespace latentcv
