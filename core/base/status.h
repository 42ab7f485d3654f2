#ifndef LOADSTONE_CORE_BASE_STATUS_H_
#define LOADSTONE_CORE_BASE_STATUS_H_

#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "core/base/reasons.h"

namespace loadstone {

// An error that carries `reason`. The message gives subject, cause and remedy;
// text from a file or a caller goes through Quote().
absl::Status Error(const Reason& reason, absl::string_view message);

template <typename... Parts>
  requires(sizeof...(Parts) > 1)
absl::Status Error(const Reason& reason, const Parts&... parts) {
  return Error(reason, absl::StrCat(parts...));
}

// The failure of a system call that left `error_number`: STORE_FULL for a full
// disk, OVERLOADED for a lack of memory or descriptors, otherwise IO_ERROR.
absl::Status SystemError(int error_number, absl::string_view action);

// Puts "`context`: " before the message, keeping code and reason. OK stays OK.
absl::Status Annotate(const absl::Status& status, absl::string_view context);

// The name of the reason that `status` carries, or empty.
std::string ReasonOf(const absl::Status& status);
bool HasReason(const absl::Status& status, const Reason& reason);

}  // namespace loadstone

#define RETURN_IF_ERROR(...)                                     \
  do {                                                           \
    if (absl::Status failure_ = (__VA_ARGS__); !failure_.ok()) { \
      return failure_;                                           \
    }                                                            \
  } while (false)

// ASSIGN_OR_RETURN(const int x, Parse(text));
#define ASSIGN_OR_RETURN(target, ...) \
  LOADSTONE_ASSIGN(LOADSTONE_JOIN(result_, __COUNTER__), target, __VA_ARGS__)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define LOADSTONE_ASSIGN(result, target, ...)          \
  auto result = (__VA_ARGS__);                         \
  if (!result.ok()) return std::move(result).status(); \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define LOADSTONE_JOIN(a, b) LOADSTONE_JOIN_EXPANDED(a, b)
#define LOADSTONE_JOIN_EXPANDED(a, b) a##b

#endif  // LOADSTONE_CORE_BASE_STATUS_H_
