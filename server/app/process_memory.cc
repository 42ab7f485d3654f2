#include "server/app/process_memory.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

namespace loadstone {

uint64_t AvailableMemoryBytes() {
  uint64_t bytes =
      static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  // Each line is ID:CONTROLLERS:PATH, with no controllers in cgroup v2.
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::vector<std::string> fields =
        absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() < 3 || !(fields[1].empty() || fields[1] == "memory"))
      continue;
    const std::filesystem::path top = "/sys/fs/cgroup/" + fields[1];
    const char* const name =
        fields[1].empty() ? "memory.max" : "memory.limit_in_bytes";
    // A container may see its own group at the top, under the host's path.
    for (auto group = std::filesystem::path(fields[2]).relative_path();;
         group = group.parent_path()) {
      if (uint64_t limit = 0; std::ifstream(top / group / name) >> limit)
        bytes = std::min(bytes, limit);
      if (group.empty()) break;
    }
  }
  return bytes;
}

ResidentMemory::ResidentMemory()
    : statm_(open("/proc/self/statm", O_RDONLY | O_CLOEXEC)) {}

uint64_t ResidentMemory::bytes() const {
  char text[128];
  const ssize_t size = pread(statm_.get(), text, sizeof(text), 0);
  // The counts of pages are: mapped, resident, resident and shared, and more.
  const std::vector<absl::string_view> counts =
      absl::StrSplit(absl::string_view(text, std::max<ssize_t>(size, 0)), ' ');
  uint64_t resident = 0;
  uint64_t shared = 0;
  if (counts.size() < 3 || !absl::SimpleAtoi(counts[1], &resident) ||
      !absl::SimpleAtoi(counts[2], &shared)) {
    return 0;
  }
  return (resident - shared) * sysconf(_SC_PAGESIZE);
}

}  // namespace loadstone
