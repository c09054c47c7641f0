#include "support/cgroups.hpp"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <fstream>
#include <limits>
#include <system_error>
#include <vector>

namespace latentcv {
namespace {

constexpr double kUnlimited = std::numeric_limits<double>::infinity();

std::vector<std::string> lines_of(const std::string& path) {
  std::vector<std::string> lines;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  return lines;
}

// The last of at most `most` fields keeps its separators.
std::vector<std::string> fields_of(const std::string& text, char separator,
                                   std::size_t most = SIZE_MAX) {
  std::vector<std::string> fields(1);
  for (const char letter : text) {
    if (letter == separator && fields.size() < most) {
      fields.emplace_back();
    } else {
      fields.back() += letter;
    }
  }
  return fields;
}

bool lists(const std::string& controllers, const char* wanted) {
  return std::ranges::count(fields_of(controllers, ','), wanted) > 0;
}

// A path of mountinfo, which writes a space or a backslash as a backslash and three octal digits.
std::string unescaped(std::string path) {
  for (std::size_t at = 0; at + 3 < path.size(); ++at) {
    if (path[at] != '\\') continue;
    int code = 0;
    std::from_chars(path.data() + at + 1, path.data() + at + 4, code, 8);
    path.replace(at, 4, 1, static_cast<char>(code));
  }
  return path;
}

// A word of the file's first line. It sets no limit if it is missing, or is "max" or -1.
double number_in(const std::string& path, std::size_t word = 0) {
  const auto lines = lines_of(path);
  const auto words = fields_of(lines.empty() ? "" : lines[0], ' ');
  if (word >= words.size()) return kUnlimited;
  std::uint64_t number = 0;
  const std::string& text = words[word];
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), number);
  return parsed.ec == std::errc() ? static_cast<double>(number) : kUnlimited;
}

struct Group {
  std::string folder;  // Ends in a slash.
  bool is_v2;
};

// The process's groups that have this controller, and those of their ancestors that are mounted.
std::vector<Group> groups_above(const std::string& root, const char* controller) {
  std::string group_v1, group_v2;
  for (const auto& line : lines_of(root + "/proc/self/cgroup")) {
    const auto fields = fields_of(line, ':', 3);  // Hierarchy, controllers, group.
    if (fields.size() < 3) continue;
    if (fields[1].empty()) group_v2 = fields[2];
    if (lists(fields[1], controller)) group_v1 = fields[2];
  }
  std::vector<Group> groups;
  for (const auto& line : lines_of(root + "/proc/self/mountinfo")) {
    // The mounted group and its folder are fields 3 and 4. The type, the source and the options
    // come last.
    const auto fields = fields_of(line, ' ');
    if (fields.size() < 10) continue;
    const std::string& type = fields[fields.size() - 3];
    const bool v2 = type == "cgroup2", v1 = type == "cgroup" && lists(fields.back(), controller);
    std::string group = v2 ? group_v2 : group_v1, top = unescaped(fields[3]);
    if (!(v1 || v2) || group.empty()) continue;
    if (!top.ends_with('/')) top += '/';
    if (!group.ends_with('/')) group += '/';
    // The limits of a mount that does not hold the group are other processes'.
    if (!group.starts_with(top) || group.starts_with(top + "../")) continue;
    std::string folder = root + unescaped(fields[4]);
    for (const char letter : group.substr(top.size() - 1)) {
      folder += letter;
      if (letter == '/') groups.push_back({folder, v2});
    }
  }
  return groups;
}

}  // namespace

double cgroup_memory_limit(const std::string& root) {
  double least = kUnlimited;
  for (const auto& [folder, is_v2] : groups_above(root, "memory"))
    least = std::min(least, number_in(folder + (is_v2 ? "memory.max" : "memory.limit_in_bytes")));
  return least;
}

double cgroup_processor_limit(const std::string& root) {
  double least = kUnlimited;
  for (const auto& [folder, is_v2] : groups_above(root, "cpu")) {
    const double quota = number_in(folder + (is_v2 ? "cpu.max" : "cpu.cfs_quota_us"));
    const double period =
        is_v2 ? number_in(folder + "cpu.max", 1) : number_in(folder + "cpu.cfs_period_us");
    if (quota / period > 0) least = std::min(least, quota / period);
  }
  return least;
}

}  // namespace latentcv
