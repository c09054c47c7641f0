#include <chrono>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "check.hpp"
#include "support/cgroups.hpp"
#include "support/machine.hpp"
#include "support/memory.hpp"

namespace latentcv::tests {
namespace {

// The files that Linux shows a process about its control groups, in a temporary folder.
class GroupFiles {
 public:
  GroupFiles(const std::string& groups, const std::string& mounts) {
    auto number = std::chrono::steady_clock::now().time_since_epoch().count();
    do {
      root_ = std::filesystem::temp_directory_path() / ("latentcv-" + std::to_string(number++));
    } while (!std::filesystem::create_directory(root_));
    write("proc/self/cgroup", groups);
    write("proc/self/mountinfo", "22 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n" + mounts);
  }
  GroupFiles(const GroupFiles&) = delete;
  ~GroupFiles() {
    std::error_code ignored;
    std::filesystem::remove_all(root_, ignored);
  }

  void write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories((root_ / path).parent_path());
    std::ofstream(root_ / path) << text << '\n';
  }
  std::string root() const { return root_.string(); }
  double limit() const { return cgroup_memory_limit(root()); }

 private:
  std::filesystem::path root_;
};

constexpr const char* kUnifiedMount = "30 22 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw";

TEST(the_least_v2_limit_on_the_path_holds) {
  const GroupFiles files("0::/slurm/job_7/step_0", kUnifiedMount);
  files.write("sys/fs/cgroup/slurm/job_8/memory.max", "1000");
  files.write("sys/fs/cgroup/slurm/job_7/step_0/task/memory.max", "1000");
  files.write("sys/fs/cgroup/slurm/job_7/step_0/memory.max", "max");
  CHECK(std::isinf(files.limit()));
  files.write("sys/fs/cgroup/slurm/memory.max", "64000000000");
  files.write("sys/fs/cgroup/slurm/job_7/memory.max", "8000000000");
  CHECK(files.limit() == 8e9);
  files.write("sys/fs/cgroup/slurm/job_7/step_0/memory.max", "5000000000");
  CHECK(files.limit() == 5e9);
}

TEST(a_container_has_its_limit_at_the_top_of_its_namespace) {
  const GroupFiles files("0::/", kUnifiedMount);
  files.write("sys/fs/cgroup/memory.max", "2000000000");
  CHECK(files.limit() == 2e9);
  files.write("proc/self/cgroup", "0::/../outside");
  CHECK(std::isinf(files.limit()));
}

TEST(a_v1_limit_is_read_from_the_memory_controller_wherever_that_is_mounted) {
  const GroupFiles files("5:cpu,cpuacct:/other\n4:blkio,memory:/job/step\n0::/user",
                         "31 22 0:27 / /groups/unified rw - cgroup2 cgroup2 rw\n"
                         "32 22 0:28 / /groups/cpu rw shared:9 - cgroup cgroup rw,cpu,cpuacct\n"
                         "33 22 0:29 / /my\\040groups rw shared:8 - cgroup cgroup rw,blkio,memory");
  files.write("groups/cpu/job/memory.limit_in_bytes", "1000");
  files.write("my groups/other/memory.limit_in_bytes", "1000");
  files.write("my groups/job/step/memory.limit_in_bytes", "9223372036854771712");  // No limit.
  CHECK(files.limit() > 1e18);
  files.write("my groups/job/memory.limit_in_bytes", "6000000000");
  CHECK(files.limit() == 6e9);
}

TEST(a_container_may_mount_only_its_own_v1_group) {
  const GroupFiles files("4:memory:/docker/abc/worker",
                         "33 22 0:29 /docker/abc /memory ro - cgroup cgroup rw,memory\n"
                         "34 22 0:29 /docker/ab /neighbour ro - cgroup cgroup rw,memory");
  files.write("neighbour/memory.limit_in_bytes", "1000");
  files.write("memory/memory.limit_in_bytes", "4000000000");
  CHECK(files.limit() == 4e9);
  files.write("memory/worker/memory.limit_in_bytes", "3000000000");
  CHECK(files.limit() == 3e9);
}

TEST(the_least_v2_processor_quota_on_the_path_holds) {
  const GroupFiles files("0::/system.slice/job.service", kUnifiedMount);
  files.write("sys/fs/cgroup/system.slice/job.service/cpu.max", "max 100000");
  CHECK(std::isinf(cgroup_processor_limit(files.root())));
  files.write("sys/fs/cgroup/system.slice/cpu.max", "400000 100000");
  CHECK(cgroup_processor_limit(files.root()) == 4);
  files.write("sys/fs/cgroup/system.slice/job.service/cpu.max", "75000 50000");
  CHECK(cgroup_processor_limit(files.root()) == 1.5);
}

TEST(a_v1_processor_quota_is_not_looked_for_among_the_cpusets) {
  const GroupFiles files("3:cpuset:/other\n2:cpu,cpuacct:/job",
                         "30 22 0:26 / /cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
                         "31 22 0:27 / /cpuset rw - cgroup cgroup rw,cpuset");
  for (const std::string folder : {"cpu/", "cpu/job/", "cpuset/other/"}) {
    files.write(folder + "cpu.cfs_quota_us", folder == "cpuset/other/" ? "100000" : "-1");
    files.write(folder + "cpu.cfs_period_us", "100000");
  }
  CHECK(std::isinf(cgroup_processor_limit(files.root())));
  files.write("cpu/job/cpu.cfs_quota_us", "300000");
  CHECK(cgroup_processor_limit(files.root()) == 3);
}

TEST(missing_or_malformed_group_files_set_no_limit) {
  const GroupFiles files("\nnonsense\n0::/job", std::string("1 2 3\n\n") + kUnifiedMount);
  for (const char* text : {"", "-1", "many", "99999999999999999999999"}) {
    files.write("sys/fs/cgroup/job/memory.max", text);
    CHECK(std::isinf(files.limit()));
  }
  CHECK(std::isinf(cgroup_memory_limit(files.root() + "/absent")));
}

TEST(a_request_that_the_machine_could_hold_is_refused_above_the_groups_limit) {
  const GroupFiles files("0::/job", kUnifiedMount);
  CHECK(can_hold(2e8, files.root()));
  files.write("sys/fs/cgroup/job/memory.max", "150000000");
  CHECK(can_hold(1e8, files.root()) && !can_hold(2e8, files.root()));
}

TEST(a_request_beyond_the_machines_memory_is_refused) {
  CHECK(physical_memory() > 1e8 && physical_memory() < 1e14);
  CHECK(!can_hold(1.01 * physical_memory()));
}

}  // namespace
}  // namespace latentcv::tests
