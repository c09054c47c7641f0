// PLS-SVD: the weights are the left singular vectors of S = Z'F. They do not depend on the scores,
// so one product makes all of those.
#include "pls/algorithms.hpp"

namespace latentcv {

Task pls_svd(Components& found, CrossCovariance cross) {
  Lane lane = found.lane;
  Matrix weights =
      large_matrix(lane.variables().length, std::min(found.capacity, cross.responses()));
  Vector weight(lane.variables().length);
  Index count = 0;
  while (count < weights.cols() &&
         cross.leading_weight(weight, weights.cols() - count) / lane.z_squared_norm() >
             precision::kScoreNoise * lane.summary().squares) {
    weights.col(count++) = weight;
    if (count < weights.cols()) cross.subtract(weight.data());
  }
  if (count > 0) co_await lane.forward(weights.data(), found.next(), count);
  while (found.count < count && found.accept(weights.col(found.count).data())) {
  }
}

}  // namespace latentcv
