// The family of functional PCA. model/family.hpp gives each contract.
#pragma once

#include "model/family.hpp"

namespace latentcv {

/// Functional PCA, alone or followed by a least-squares or logistic regression.
const Family& fpca_family();

namespace fpca {

/// One learner for each grid and scaling.
std::vector<std::unique_ptr<Learner>> learners(const Source& source, std::span<const Model> models,
                                               std::span<const Index> members,
                                               const Workload& workload);

/// Throws std::bad_variant_access if the model is of another family.
inline const Fpca& options_of(const Model& model) { return std::get<Fpca>(model.method); }

/// Throws std::invalid_argument at responses or weights that FPCA cannot take.
void check_data(const Dataset& data, const Model& model);

}  // namespace fpca
}  // namespace latentcv
