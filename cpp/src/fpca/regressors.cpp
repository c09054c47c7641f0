#include "fpca/regressors.hpp"

#include "fpca/held_out.hpp"

namespace latentcv::fpca {
namespace {

std::shared_ptr<const Regressors> with_design(const Matrix& scores, const Dataset& data,
                                              const Fold& fold, Team& team) {
  auto made = std::make_shared<Regressors>();
  const Design& design = made->design.emplace(scores, data.covariates, data.n_covariates,
                                              fold.y_rows, fold.n_train, team);
  made->tested = std::make_shared<Matrix>(
      design.columns.block(design.first_other, 0, fold.n_test, design.rank));
  return made;
}

}  // namespace

std::shared_ptr<const Regressors> Regressors::of(Matrix scores, const Dataset& data,
                                                 const Fold& fold, Team& team) {
  if (data.n_covariates == 0) return with_design(scores, data, fold, team);
  auto made = std::make_shared<Regressors>();
  made->scores = std::move(scores);
  return made;
}

std::shared_ptr<const Regressors> Regressors::for_draw(std::shared_ptr<const Regressors> shared,
                                                       const Dataset& data, const Fold& fold,
                                                       Team& team) {
  return shared->design ? shared : with_design(shared->scores, data, fold, team);
}

std::shared_ptr<const HeldOut> Regressors::fit(const Dataset& data, const Fold& fold,
                                               std::span<const Index> counts, bool firth,
                                               bool scores_training, Team& team) const {
  return held_out_regression(
      tested, data, fold,
      fit_path(*design, data, fold.y_train(), counts, firth, scores_training, team));
}

}  // namespace latentcv::fpca
