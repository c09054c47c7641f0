// How this copy of the core was compiled.
#pragma once

#include <string>

namespace latentcv {

/// How this copy of the core was compiled.
struct Build {
  std::string level;         ///< "baseline", "v3" or "v4".
  std::string instructions;  ///< The vector instructions that Eigen uses.
  std::string threading;     ///< "OpenMP" or "std::thread".
  std::string compiler;
  std::string eigen;
};

Build build();

}  // namespace latentcv
