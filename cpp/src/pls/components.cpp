#include "pls/components.hpp"

#include <cmath>

namespace latentcv {

Components::Components(Lane lane, Index wanted)
    : lane(lane),
      capacity(std::min(wanted, lane.rank_limit())),
      scores(large_matrix(lane.samples().length, capacity)),
      score_r(capacity, capacity),
      y_loadings(lane.responses() + 1, capacity),
      weights(large_matrix(lane.config().for_final_model ? lane.variables().length : 0, capacity)),
      loadings(large_matrix(weights.rows(), capacity)) {}

bool Components::accept(const double* weight) {
  score_r.col(count).setZero();
  const double norm =
      orthogonalise(lane.samples(), scores, count, next(), score_r.col(count).data());
  if (!lane.score_above_noise(weight, norm)) return false;
  score_r(count, count) = std::sqrt(norm);
  scores.col(count) *= 1 / score_r(count, count);
  lane.correlate(next(), y_loadings.col(count).data());
  weights.col(count) = ConstVectorMap(weight, weights.rows());
  ++count;
  return true;
}

void Components::keep_loading(const double* loading) {
  if (loadings.rows() > 0 && known_loadings == count - 1)
    loadings.col(known_loadings++) = ConstVectorMap(loading, loadings.rows());
}

bool extend_basis(Lane lane, Matrix& basis, Index count, double source, bool may_depend) {
  double* vector = basis.col(count).data();
  const double before = lane.variables().dot(vector, vector),
               norm = orthogonalise(lane.variables(), basis, count, vector);
  if (!lane.weight_above_noise(vector, norm, source, true)) return false;
  const bool is_rounding = norm <= precision::kDependent * before ||
                           (norm <= precision::kNearlyDependent * before &&
                            norm / lane.z_squared_norm() <= precision::kLongSumNoise * source);
  if (may_depend && is_rounding) return false;
  basis.col(count) /= std::sqrt(norm);
  return true;
}

}  // namespace latentcv
