#include "plan/weights.hpp"

namespace latentcv {

bool is_weighted(const Dataset& data, const ClassWeights& class_weights) {
  return !data.weights.empty() || data.weights_of || !class_weights.empty();
}

WeightFactors weight_factors(const ClassWeights& class_weights, const WeightTotals& totals) {
  const auto& [counts, weights] = totals;
  WeightFactors factors{Eigen::ArrayXd::Ones(counts.size())};
  if (class_weights.balanced) {
    const auto present = static_cast<double>((counts > 0).count());
    factors.of_class = (counts > 0).select(weights.sum() / (present * weights), 0);
  } else if (!class_weights.factors.empty()) {
    factors.of_class = ConstVectorMap(class_weights.factors.data(), counts.size());
  }
  const double rows = (factors.of_class > 0).select(counts, 0).sum();
  require(
      rows > 0,
      "Every row of a training set has weight zero. Give more rows a positive sample_weight, or "
      "change the folds.");
  factors.scale =
      std::max({1.0, counts.sum() / weights.sum(), rows / (factors.of_class * weights).sum()});
  return factors;
}

}  // namespace latentcv
