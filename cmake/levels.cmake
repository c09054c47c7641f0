# Turns LATENTCV_LEVELS into `levels`, lowest first, and sets each one's `flags_<level>`.

include(CheckCXXSymbolExists)
function(latentcv_check_x86_64)
  # MSVC's default, C++14, refuses the header, which would pass for another kind of processor.
  set(CMAKE_CXX_STANDARD 20)
  check_cxx_symbol_exists(LATENTCV_X86_64 "${PROJECT_SOURCE_DIR}/cpp/cpu_level/level.hpp"
                          LATENTCV_TARGETS_X86_64)
endfunction()
latentcv_check_x86_64()
set(known_levels baseline)
if(LATENTCV_TARGETS_X86_64)
  list(APPEND known_levels v3 v4)
endif()

if(MSVC)
  set(flags_v3 /arch:AVX2)
  set(flags_v4 /arch:AVX512)
elseif(LATENTCV_TARGETS_X86_64)
  set(flags_baseline -march=x86-64)
  set(flags_v3 -march=x86-64-v3)
  set(flags_v4 -march=x86-64-v4)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 12.3)
    # Their own AVX-512 headers raise these (GCC bug 105593).
    list(APPEND flags_v4 -Wno-uninitialized -Wno-maybe-uninitialized)
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND WIN32)
    # GCC moves vectors as if Windows's stack were aligned for them (GCC bug 54412).
    list(APPEND flags_v3 -Wa,-muse-unaligned-vector-move)
    list(APPEND flags_v4 -Wa,-muse-unaligned-vector-move)
  endif()
endif()

set(host_level baseline)
if(LATENTCV_TARGETS_X86_64 AND (NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR))
  try_run(LATENTCV_HOST_STATUS LATENTCV_HOST_COMPILED "${PROJECT_BINARY_DIR}/host_level"
          "${PROJECT_SOURCE_DIR}/cpp/cpu_level/print_level.cpp"
          CXX_STANDARD 20 RUN_OUTPUT_VARIABLE host_level)
endif()

if(LATENTCV_LEVELS STREQUAL "all")
  set(levels ${known_levels})
elseif(LATENTCV_LEVELS STREQUAL "host")
  set(levels ${host_level})
else()
  set(levels ${LATENTCV_LEVELS})
  list(REMOVE_DUPLICATES levels)
  list(SORT levels)
endif()

set(unknown_levels ${levels})
list(REMOVE_ITEM unknown_levels ${known_levels})
if(unknown_levels OR NOT levels)
  message(FATAL_ERROR "LATENTCV_LEVELS=${LATENTCV_LEVELS} gives '${levels}'. "
                      "For this target, use all or any of: ${known_levels}.")
endif()
list(GET levels 0 lowest_level)
message(STATUS "latentcv: vector levels ${levels}, OpenMP ${with_openmp}")
