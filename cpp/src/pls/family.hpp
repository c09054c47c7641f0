#pragma once

#include "model/learner.hpp"

namespace latentcv {

/// SIMPLS, NIPALS, PLS-SVD, OPLS, kernel PLS and N-CPLS.
const Family& pls_family();

}  // namespace latentcv
