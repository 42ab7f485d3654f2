#include <iostream>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "tests/bench/contender.h"

namespace loadstone::bench {
namespace {

// WORKLOAD is the path of a workload's files, without an extension.
constexpr struct {
  absl::string_view name;
  absl::string_view usage;
  absl::Status (*run)(Arguments);
} kCommands[] = {
    {"stream", "ADDRESS MODEL VIEW_JSON CONNECTIONS", Stream},
    {"load-shared", "ADDRESS MODEL VIEW_JSON", LoadShared},
    {"manifest", "ADDRESS MODEL", List},
    {"upload", "ADDRESS FILE", Upload},
    {"transpose", "WORKLOAD", Transpose},
    {"fill", "FOLDER VIEW_JSON", FillView},
    {"serve-plain", "WORKLOAD", ServePlain},
    {"stream-plain", "ADDRESS WORKLOAD CONNECTIONS", StreamPlain},
    {"serve-bare", "FILE", ServeBare},
    {"stream-bare", "PORT FILE CONNECTIONS", StreamBare},
    {"crowd", "ADDRESS MODEL VIEW_JSON CLIENTS STALLED HTTP|gRPC", Crowd},
};

int Main(Arguments words) {
  for (const auto& command : kCommands) {
    if (words.size() == 2 + absl::c_count(command.usage, ' ') &&
        words[0] == command.name) {
      const absl::Status status = command.run(words.subspan(1));
      if (!status.ok()) std::cerr << status << '\n';
      return status.ok() ? 0 : 1;
    }
  }
  std::cerr << "scripts/bench runs this program as one of:\n";
  for (const auto& command : kCommands) {
    std::cerr << "  " << command.name << ' ' << command.usage << '\n';
  }
  return 2;
}

}  // namespace
}  // namespace loadstone::bench

int main(int argc, char** argv) {
  return loadstone::bench::Main(
      std::vector<std::string>(argv + 1, argv + argc));
}
