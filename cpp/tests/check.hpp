#pragma once

#include <map>
#include <stdexcept>
#include <string>

// As much of a test framework as the core needs, which spares its builders a dependency.

namespace latentcv::tests {

inline std::map<std::string, void (*)()>& all_tests() {
  static std::map<std::string, void (*)()> tests;
  return tests;
}

inline void check(bool holds, const char* claim, const char* file, int line) {
  if (!holds) throw std::logic_error(std::string(file) + ":" + std::to_string(line) + ": " + claim);
}

template <class Error, class Call>
bool throws(const Call& call) {
  try {
    call();
  } catch (const Error&) {
    return true;
  }
  return false;
}

}  // namespace latentcv::tests

#define CHECK(...) check((__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)

#define TEST(name)                                                                    \
  void name();                                                                        \
  [[maybe_unused]] const bool name##_added = all_tests().emplace(#name, name).second; \
  void name()
