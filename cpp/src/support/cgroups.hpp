// The limits that a container or batch job has through Linux control groups, v1 or v2.
//
// Each is the least among the process's groups and their ancestors, or infinity. `root` goes before
// every path that is read, so that a test can supply the files.
#pragma once

#include <string>

namespace latentcv {

/// In bytes.
double cgroup_memory_limit(const std::string& root = "");

/// In processors' worth of time, such as 1.5.
double cgroup_processor_limit(const std::string& root = "");

}  // namespace latentcv
