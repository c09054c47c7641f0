// What the options of each PLS family come to: an algorithm, and the lanes that it runs on.
#pragma once

#include "operators/lane_config.hpp"

namespace latentcv {

/// Kernel PLS is NIPALS, and its direct form SIMPLS, on lanes that have a kernel.
enum class Algorithm { simpls, nipals, svd, opls, ncpls };

struct PlsSettings {
  Algorithm algorithm;
  LaneSettings lanes;
  Index n_orthogonal = 0;
};

/// Throws std::invalid_argument if the model is of another family, or if no data could serve its
/// options.
PlsSettings settings_of(const Model& model);

/// The model's options, after resetting those for which one run serves every value.
/// Models on the same lanes share a run if these are equal. `responses` counts the columns of F.
Method shared_options(const Model& model, Index responses);

}  // namespace latentcv
