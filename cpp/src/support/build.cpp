#include "latentcv/build.hpp"

#include "support/dense.hpp"

namespace latentcv {

Build build() {
#ifdef _OPENMP
  const char* threading = "OpenMP";
#else
  const char* threading = "std::thread";
#endif
#if defined(__clang__)
  const std::string compiler = "Clang " __clang_version__;
#elif defined(_MSC_VER)
  const std::string compiler = "MSVC " + std::to_string(_MSC_VER);
#else
  const std::string compiler = "GCC " __VERSION__;
#endif
#if EIGEN_MAJOR_VERSION >= 5  // From then on, the world version is no part of its number.
  const std::string eigen = EIGEN_VERSION_STRING;
#else
  const std::string eigen = std::to_string(EIGEN_WORLD_VERSION) + "." +
                            std::to_string(EIGEN_MAJOR_VERSION) + "." +
                            std::to_string(EIGEN_MINOR_VERSION);
#endif
  return {LATENTCV_LEVEL, Eigen::SimdInstructionSetsInUse(), threading, compiler, eigen};
}

}  // namespace latentcv
