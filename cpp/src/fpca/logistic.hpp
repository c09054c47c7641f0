// Logistic regression, with or without Firth's penalty.
#pragma once

#include "fpca/design.hpp"
#include "latentcv/status.hpp"

namespace latentcv::fpca {

/// Logistic regression by Newton's method, on the first columns of `design`: one for each of the
/// `coefficients`, which hold the start and then the estimate. `signs` is 1 on the training rows of
/// the second class and -1 on the others. Returns ok, separated or diverged.
///
/// Without Firth's penalty, convergence proves that an estimate exists: it excludes quasi-complete
/// separation too, which a test on the deviance lets through.
Status fit_logistic(const Design& design, const Vector& signs, bool firth, Vector& coefficients,
                    Team& team);

}  // namespace latentcv::fpca
