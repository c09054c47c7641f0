#include <cstdio>

#include "check.hpp"

int main() {
  const auto& tests = latentcv::tests::all_tests();
  int failures = 0;
  for (const auto& [name, test] : tests) {
    try {
      test();
    } catch (const std::exception& error) {
      std::printf("FAILED %s\n  %s\n", name.c_str(), error.what());
      ++failures;
    }
  }
  std::printf("%d of %zu tests failed\n", failures, tests.size());
  return failures > 0 || tests.empty();
}
