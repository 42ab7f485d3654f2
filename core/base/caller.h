#ifndef LOADSTONE_CORE_BASE_CALLER_H_
#define LOADSTONE_CORE_BASE_CALLER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace loadstone {

// In rising order: a caller that may write may also read.
enum class Access { kRead, kWrite };

// The model names that a caller may use: paths under the roots, published
// names, and hf:// or s3:// names without a revision. A prefix matches whole
// segments, so "team-a/" covers "team-a" and "team-a/x", but not "team-ab".
class Prefixes {
 public:
  // Unlimited.
  Prefixes() = default;
  // Each is normalized and ends in a slash, or is empty to cover every name.
  explicit Prefixes(std::vector<std::string> prefixes);

  bool limited() const { return list_.has_value(); }
  // Sorted. Only if limited().
  const std::vector<std::string>& list() const { return *list_; }

  // These take normalized names.
  bool Covers(absl::string_view name) const;
  // Whether `name` is covered, or is a folder above something that is.
  bool Reaches(absl::string_view name) const;
  // SOURCE_NOT_ALLOWED unless Covers(name).
  absl::Status Check(absl::string_view name) const;

  bool operator==(const Prefixes&) const = default;

 private:
  std::optional<std::vector<std::string>> list_;
};

// Who makes a request. It is passed explicitly and is no part of a Context,
// because work that several callers share runs under a context of its own. The
// default may do everything, as on a server without tokens.
struct Caller {
  // Whose uploads the caller has. All unlimited callers share the empty owner.
  std::string owner() const { return prefixes.limited() ? name : ""; }

  bool operator==(const Caller&) const = default;

  // Empty if the caller's token has none. A limited caller always has one.
  std::string name;
  Access access = Access::kWrite;
  Prefixes prefixes;
  // Bounds the uploads of a limited caller's name. Zero: no bound of its own.
  uint64_t store_quota_bytes = 0;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_BASE_CALLER_H_
