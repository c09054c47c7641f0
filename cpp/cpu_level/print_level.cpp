// CMake runs this to learn the level of the machine that builds.

#include <cstdio>

#include "level.hpp"

int main() { std::printf("%s", latentcv::processor::best_level()); }
