#include "support/machine.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <thread>

#ifdef _WIN32
#include <windows.h>
#else
#include <sched.h>
#include <unistd.h>
#endif

namespace latentcv {

double physical_memory() {
  constexpr double kUnknown = std::numeric_limits<double>::infinity();
#ifdef _WIN32
  MEMORYSTATUSEX status{};
  status.dwLength = sizeof status;
  return GlobalMemoryStatusEx(&status) ? static_cast<double>(status.ullTotalPhys) : kUnknown;
#else
  const auto pages = sysconf(_SC_PHYS_PAGES);
  return pages > 0 ? static_cast<double>(pages) * sysconf(_SC_PAGESIZE) : kUnknown;
#endif
}

int machine_processors() {
  static const auto count = static_cast<int>(std::max(1u, std::thread::hardware_concurrency()));
  return count;
}

int allowed_processors() {
#if defined(_WIN32)
  // A mask covers at most 64 processors, so one that excludes nothing says nothing of the rest.
  DWORD_PTR own = 0, all = 0;
  if (GetProcessAffinityMask(GetCurrentProcess(), &own, &all) && own != all)
    return std::popcount(own);
#elif defined(__linux__)
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) == 0) return CPU_COUNT(&mask);
#endif
  return machine_processors();
}

}  // namespace latentcv
