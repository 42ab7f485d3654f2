#ifndef LOADSTONE_SERVER_TELEMETRY_LOG_H_
#define LOADSTONE_SERVER_TELEMETRY_LOG_H_

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"

namespace loadstone {

enum class LogLevel { kInfo, kWarning, kError };

// Sends our lines, gRPC's and protobuf's to standard error, from `least` up.
void StartLogging(LogLevel least);

// One line of JSON, written when this is destroyed. No value can end the line
// or its own string.
//
//   LogLine(LogLevel::kInfo, "serving").Add("address", address);
class LogLine {
 public:
  LogLine(LogLevel level, absl::string_view event);
  LogLine(const LogLine&) = delete;
  LogLine& operator=(const LogLine&) = delete;
  ~LogLine();

  // Leaves out an empty value, and abbreviates a long one.
  LogLine& Add(absl::string_view key, absl::string_view value);
  LogLine& Add(absl::string_view key, uint64_t value);

 private:
  const LogLevel level_;
  std::string fields_;
};

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_TELEMETRY_LOG_H_
