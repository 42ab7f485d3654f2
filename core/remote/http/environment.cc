#include "core/remote/http/environment.h"

#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"

namespace loadstone {

std::string Variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const absl::string_view value =
        absl::StripAsciiWhitespace(absl::NullSafeStringView(std::getenv(name)));
    if (!value.empty()) return std::string(value);
  }
  return "";
}

absl::StatusOr<std::string> CheckedUrl(const char* setting,
                                       const std::string& url) {
  if (url.empty() || url.starts_with("https://") ||
      url.starts_with("http://")) {
    return std::string(absl::StripSuffix(url, "/"));
  }
  return Error(reason::kInvalidConfiguration, setting,
               " is not a URL; start it with https:// or http://");
}

absl::StatusOr<std::string> UrlVariable(
    std::initializer_list<const char*> names, const std::string& fallback) {
  for (const char* name : names) {
    const std::string url = Variable({name});
    if (!url.empty()) return CheckedUrl(name, url);
  }
  return fallback;
}

std::optional<std::string> ReadSecret(const std::string& path) {
  const std::ifstream file(path);
  std::ostringstream text;
  if (!(text << file.rdbuf())) return std::nullopt;
  return std::string(absl::StripAsciiWhitespace(text.str()));
}

}  // namespace loadstone
