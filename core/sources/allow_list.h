#ifndef LOADSTONE_CORE_SOURCES_ALLOW_LIST_H_
#define LOADSTONE_CORE_SOURCES_ALLOW_LIST_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace loadstone {

// The remote names that the operator lets callers use. A prefix matches whole
// segments: "hf://org" covers "hf://org/x", and not "hf://organ/x".
class AllowList {
 public:
  // INVALID_CONFIGURATION.
  static absl::StatusOr<AllowList> Create(
      const std::vector<std::string>& prefixes);

  // Whether any name with this scheme, such as "s3://", is allowed.
  bool Covers(absl::string_view scheme) const;

  // SOURCE_NOT_ALLOWED unless a prefix covers `url`, which is normalized and
  // has no revision.
  absl::Status Check(const std::string& url) const;

 private:
  // Each ends in a slash.
  std::vector<std::string> prefixes_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_SOURCES_ALLOW_LIST_H_
