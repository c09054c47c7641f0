cmake_minimum_required(VERSION 3.24)
project(classify LANGUAGES CXX)

set(LATENTCV_SOURCE "" CACHE PATH "A checkout of latentcv to build, instead of an installed one")
if(LATENTCV_SOURCE)
  add_subdirectory(${LATENTCV_SOURCE} latentcv)
else()
  find_package(latentcv CONFIG REQUIRED)
endif()

add_executable(classify classify.cpp)
target_link_libraries(classify PRIVATE latentcv::core)
