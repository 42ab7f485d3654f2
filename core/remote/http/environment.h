#ifndef LOADSTONE_CORE_REMOTE_HTTP_ENVIRONMENT_H_
#define LOADSTONE_CORE_REMOTE_HTTP_ENVIRONMENT_H_

#include <initializer_list>
#include <optional>
#include <string>

#include "absl/status/statusor.h"

namespace loadstone {

// The first of the variables that is set and not empty, without surrounding
// white space; or empty.
std::string Variable(std::initializer_list<const char*> names);

// `url` without a final slash. INVALID_CONFIGURATION, which names `setting`,
// unless it is HTTP, HTTPS or empty.
absl::StatusOr<std::string> CheckedUrl(const char* setting,
                                       const std::string& url);

// As Variable() and then CheckedUrl(); or `fallback`.
absl::StatusOr<std::string> UrlVariable(
    std::initializer_list<const char*> names, const std::string& fallback);

// The file's text without surrounding white space, if it can be read.
std::optional<std::string> ReadSecret(const std::string& path);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_REMOTE_HTTP_ENVIRONMENT_H_
