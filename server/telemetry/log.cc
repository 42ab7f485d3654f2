#include "server/telemetry/log.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "core/base/text.h"
#include "google/protobuf/stubs/logging.h"
#include "grpc/support/log.h"
#include "spdlog/sinks/stdout_sinks.h"
#include "spdlog/spdlog.h"

namespace loadstone {
namespace {

constexpr size_t kMaxValueBytes = 2000;

spdlog::level::level_enum SpdlogLevel(LogLevel level) {
  constexpr spdlog::level::level_enum kLevels[] = {
      spdlog::level::info, spdlog::level::warn, spdlog::level::err};
  return kLevels[static_cast<int>(level)];
}

}  // namespace

void StartLogging(LogLevel least) {
  spdlog::set_default_logger(spdlog::stderr_logger_mt("loadstone"));
  spdlog::set_pattern(R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l"%v})",
                      spdlog::pattern_time_type::utc);
  spdlog::set_level(SpdlogLevel(least));
  gpr_set_log_function([](gpr_log_func_args* line) {
    LogLine(LogLevel::kWarning, "grpc").Add("message", line->message);
  });
  google::protobuf::SetLogHandler([](google::protobuf::LogLevel, const char*,
                                     int, const std::string& message) {
    LogLine(LogLevel::kWarning, "protobuf").Add("message", message);
  });
}

LogLine::LogLine(LogLevel level, absl::string_view event) : level_(level) {
  Add("event", event);
}

LogLine::~LogLine() {
  spdlog::default_logger_raw()->log(SpdlogLevel(level_),
                                    spdlog::string_view_t(fields_));
}

LogLine& LogLine::Add(absl::string_view key, absl::string_view value) {
  if (value.empty()) return *this;
  const std::string text = Printable(Abbreviate(value, kMaxValueBytes));
  absl::StrAppend(&fields_, ",\"", key, "\":\"",
                  absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}}),
                  "\"");
  return *this;
}

LogLine& LogLine::Add(absl::string_view key, uint64_t value) {
  absl::StrAppend(&fields_, ",\"", key, "\":", value);
  return *this;
}

}  // namespace loadstone
