// What became of one fit, and what to tell a user about it.
#pragma once

#include "latentcv/types.hpp"

namespace latentcv {

/// Saved files hold these values, so they never change. Add new ones at the end.
enum class Status : Code {
  ok = 0,
  no_components = 1,
  one_class = 2,  ///< PLS predicts the only class of its training rows.
  missing_class = 3,
  not_converged = 4,
  separated = 5,
  diverged = 6,
  rank_deficient = 7,
  single_class = 8,  ///< A logistic regression fails on training rows of only one class.
  hidden_window = 9,
};

struct StatusInfo {
  const char* name;
  /// Whether the fit must not be used. Its candidate then scores NaN.
  bool failed = false;
  /// For a failure, the end of the sentence "The fit ...", and the way out.
  const char* cause = "";
  const char* advice = "";
};

/// The description of each status, in order of value.
inline constexpr StatusInfo kStatuses[] = {
    {"ok"},
    {"no_components"},
    {"one_class"},
    {"missing_class"},
    {"not_converged"},
    {"separated", true,
     "is separated: the predictors split the classes perfectly, so the coefficients are infinite.",
     "Use penalty='firth', or fewer components."},
    {"diverged", true, "did not converge.",
     "Use penalty='firth', or fewer components or covariates."},
    {"rank_deficient", true,
     "has a rank-deficient design: a score or covariate is constant there, or follows from the "
     "others.",
     "Use fewer components, drop that covariate, or use more folds."},
    {"single_class", true, "has only one class in its training rows.",
     "Use stratified folds, or more folds."},
    {"hidden_window", true, "cannot be scored, as a component lies inside one hidden window.",
     "Use fewer components, more gap_blocks, a smaller gap_buffer, or metric='integrated_rmse'."},
};

constexpr bool has_failed(Status status) { return kStatuses[static_cast<Code>(status)].failed; }

/// The error for a failed fit, which `subject` names, as in "The fit with 3 components".
inline FitError fit_error(const std::string& subject, Status status) {
  const StatusInfo& info = kStatuses[static_cast<Code>(status)];
  return FitError(subject + " " + info.cause + " " + info.advice);
}

}  // namespace latentcv
