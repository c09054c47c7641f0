// The family of linear PLS, OPLS, kernel PLS and N-CPLS. model/family.hpp gives each contract.
#pragma once

#include "model/family.hpp"

namespace latentcv {

const Family& pls_family();

std::vector<std::unique_ptr<Learner>> pls_learners(const Source& source,
                                                   std::span<const Model> models,
                                                   std::span<const Index> members,
                                                   const Workload& workload);
State fit_pls(const Dataset& data, const Model& model, Team& team);
/// The scores of new rows, as `x_scores` holds them for the training rows.
Matrix pls_scores(const Model& model, const StateView& state, const Table& x, Team& team);

}  // namespace latentcv
