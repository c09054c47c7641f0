#include "support/memory.hpp"

#include <cstdio>
#include <cstdlib>

#include "support/cgroups.hpp"
#include "support/machine.hpp"

#ifndef _WIN32
#include <sys/mman.h>
#endif

namespace latentcv {
namespace {

constexpr std::size_t kHugePage = 2 << 20, kLarge = kHugePage * 3 / 2;

}  // namespace

bool can_hold(double bytes, const std::string& root) {
  if (bytes < 2 * kBudget) return true;  // Reading the limits would slow a small fit.
  // A control group grants any allocation, and kills the process once the pages are touched.
  if (bytes > 1e15 || bytes > physical_memory() || bytes > cgroup_memory_limit(root)) return false;
  // Untouched pages cost nothing, and the attempt meets any limit on the address space.
  void* volatile trial = std::malloc(static_cast<std::size_t>(bytes));
  const bool granted = trial != nullptr;
  std::free(trial);
  return granted;
}

void require_memory(double bytes, const std::string& what, const std::string& advice) {
  if (can_hold(bytes)) return;
  char size[64];
  std::snprintf(size, sizeof size, "%.1f GB", bytes / 1e9);
  throw TooLargeError(what + " would need " + size +
                      " of memory, more than this process can have. " + advice);
}

void prefer_huge_pages([[maybe_unused]] void* start, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  if (bytes >= kLarge && std::align(kHugePage, kHugePage, start, bytes))
    madvise(start, bytes, MADV_HUGEPAGE);
#endif
}

double* Buffer::reserve(Index size) {
  if (size <= capacity_) return start_;

  const std::size_t bytes = size * sizeof(double);
  const std::size_t alignment = bytes >= kLarge ? kHugePage : 64;
  std::size_t space = bytes + alignment;
  capacity_ = 0;
  storage_.reset();
  storage_.reset(new char[space]);
  void* start = storage_.get();
  start_ = static_cast<double*>(std::align(alignment, bytes, start, space));
  capacity_ = size;
  prefer_huge_pages(start_, bytes);
  return start_;
}

}  // namespace latentcv
