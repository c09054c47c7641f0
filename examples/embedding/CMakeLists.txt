cmake_minimum_required(VERSION 3.24)
project(classify LANGUAGES CXX)

# A subproject takes this build type, and unoptimised the core is many times slower.
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(LATENTCV_SOURCE "" CACHE PATH "A checkout of latentcv to build, instead of an installed one")
if(LATENTCV_SOURCE)
  add_subdirectory(${LATENTCV_SOURCE} latentcv)
else()
  find_package(latentcv CONFIG REQUIRED)
endif()

add_executable(classify classify.cpp)
target_link_libraries(classify PRIVATE latentcv::core)
