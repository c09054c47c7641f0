// What the regressions of one training set share in every draw.
#pragma once

#include "fpca/summed.hpp"
#include "model/learner.hpp"

namespace latentcv::fpca {

/// Covariates are permuted with the response, so with those only the scores are shared.
struct Regressors {
  /// From the scores of the fold's rows.
  static std::shared_ptr<const Regressors> of(Matrix scores, const Dataset& data, const Fold& fold,
                                              Team& team);

  /// Those that have a design for this draw: `shared` itself, unless there are covariates.
  static std::shared_ptr<const Regressors> for_draw(std::shared_ptr<const Regressors> shared,
                                                    const Dataset& data, const Fold& fold,
                                                    Team& team);

  /// Needs a design. The arguments are those of `fit_path`.
  std::shared_ptr<const HeldOut> fit(const Dataset& data, const Fold& fold,
                                     std::span<const Index> counts, bool firth,
                                     bool scores_training, Team& team) const;

  Matrix scores;
  std::optional<Design> design;
  /// The design's rows for the test curves.
  std::shared_ptr<const Matrix> tested;
  /// Replaces the three above if least squares can work from the moments.
  std::optional<SummedDesign> summed;
};

}  // namespace latentcv::fpca
