# One static library latentcv::core_<level> per level. latentcv::core is the lowest.

# What every target of ours is compiled with.
function(latentcv_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
    COMPILE_WARNING_AS_ERROR ${LATENTCV_WERROR})
  if(MSVC)
    target_compile_options(${target} PRIVATE /W3 /wd4244 /wd4267 /bigobj /utf-8 /permissive-)
    target_compile_definitions(${target} PRIVATE _CRT_SECURE_NO_WARNINGS)
    # Otherwise locking a mutex crashes if conda or another package has loaded an older msvcp140.dll.
    target_compile_definitions(${target} PRIVATE _DISABLE_CONSTEXPR_MUTEX_CONSTRUCTOR)
  else()
    target_compile_options(${target} PRIVATE -Wall -Wextra -Werror=switch -Wno-ignored-attributes)
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND NOT LATENTCV_TARGETS_X86_64)
    # On Arm, GCC notes at every std::pair of doubles that GCC 9 passed it differently.
    target_compile_options(${target} PRIVATE -Wno-psabi)
  endif()
  if(WIN32)
    target_compile_definitions(${target} PRIVATE NOMINMAX=1)
  endif()
  if(LATENTCV_SANITIZE)
    target_compile_options(${target} PRIVATE
      -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
    target_compile_definitions(${target} PRIVATE _GLIBCXX_ASSERTIONS)
    target_link_options(${target} PUBLIC -fsanitize=address,undefined)
  endif()
endfunction()

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS cpp/src/*.cpp)
# Files of one folder use the same Eigen templates, which a shared unit compiles only once.
foreach(source IN LISTS core_sources)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME folder)
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder})
endforeach()
# In a large unit the compiler runs out of its budget for inlining, on which these kernels depend.
foreach(kernel gemm eigenvector_batch householder leading_eigenpair lower_strips)
  set_source_files_properties(cpp/src/linalg/${kernel}.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endforeach()
# windows.h makes macros of ordinary words, such as near and far.
set_source_files_properties(cpp/src/support/machine.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

foreach(level IN LISTS levels)
  set(core latentcv_core_${level})
  add_library(${core} STATIC ${core_sources})
  add_library(latentcv::core_${level} ALIAS ${core})
  latentcv_configure(${core})
  set_target_properties(${core} PROPERTIES
    EXPORT_NAME core_${level} UNITY_BUILD ${LATENTCV_UNITY} UNITY_BUILD_MODE GROUP)
  target_include_directories(${core}
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include> PRIVATE cpp/src)
  # Under its own name, the linker would mix our Eigen with an embedder's, which may be of another
  # version or assume another alignment.
  target_compile_definitions(${core} PRIVATE
    Eigen=latentcv_eigen EIGEN_DONT_PARALLELIZE LATENTCV_LEVEL="${level}")
  target_compile_options(${core} PRIVATE ${flags_${level}})
  if(NOT MSVC)
    target_compile_options(${core} PRIVATE -fno-math-errno -fopenmp-simd)
  endif()
  target_link_libraries(${core} PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen> Threads::Threads)
  if(with_openmp)
    target_link_libraries(${core} PRIVATE OpenMP::OpenMP_CXX)
  endif()
  if(NOT LATENTCV_UNITY)
    target_precompile_headers(${core} PRIVATE cpp/src/support/dense.hpp)
  endif()
endforeach()
add_library(latentcv::core ALIAS latentcv_core_${lowest_level})
