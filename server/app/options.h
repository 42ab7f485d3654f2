#ifndef LOADSTONE_SERVER_APP_OPTIONS_H_
#define LOADSTONE_SERVER_APP_OPTIONS_H_

#include <cstdint>
#include <string>
#include <variant>

#include "core/base/limits.h"
#include "core/loader/view_folder.h"
#include "core/sources/sources.h"
#include "server/access/tls.h"
#include "server/telemetry/log.h"

namespace loadstone {

// With less, the fixed costs would leave no room for a call.
inline constexpr uint64_t kLeastMemoryBytes = 128 * kMiB;

// Everything that flags and LOADSTONE_* variables set; --help explains each.
struct Options {
  std::string listen = "127.0.0.1:50051";
  std::string http_listen;
  std::string health_listen;
  std::string metrics_listen;
  std::string share_socket;
  SourceOptions sources;
  FolderOptions folders;

  TlsFiles tls;
  std::string tokens_file;
  bool allow_unauthenticated = false;
  // Has no flag: only a private server sets it.
  bool read_only = false;

  Limits limits;
  // Zero: most of what the cgroup or the machine has.
  uint64_t memory_bytes = 0;
  Limit max_streams{"max-streams", 128};
  Limit max_calls{"max-calls", 512};
  uint64_t max_http_connections = 1024;
  uint64_t max_parses = 4;
  uint64_t max_request_bytes = 64 * kMiB;
  uint64_t max_spill_bytes = 64 * kGiB;
  uint64_t cache_bytes = 256 * kMiB;
  uint64_t cache_files = 32'768;
  uint64_t buffer_bytes = 96 * kMiB;
  uint64_t share_bytes = 4 * kGiB;
  uint64_t stall_seconds = 60;

  uint64_t drain_delay_seconds = 0;
  uint64_t drain_seconds = 20;
  LogLevel log_level = LogLevel::kInfo;
};

// The options, or else the exit status, having printed help or an error.
std::variant<Options, int> ParseOptions(int argc, const char* const* argv);

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_APP_OPTIONS_H_
