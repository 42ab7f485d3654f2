#ifndef LOADSTONE_SERVER_ACCESS_TOKENS_H_
#define LOADSTONE_SERVER_ACCESS_TOKENS_H_

#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/synchronization/mutex.h"
#include "core/base/caller.h"

namespace loadstone {

// The bearer tokens in a file, one "read-only TOKEN" or "read-write TOKEN" to a
// line. Blank lines and those that start with "#" are skipped. Thread-safe.
class Tokens {
 public:
  explicit Tokens(std::string path) : path_(std::move(path)) {}

  // Reads the file. On an error, which never shows a token, the tokens from
  // before stay in force.
  absl::Status Reload();

  // Returns the caller whose token is in `header`, the value of a request's
  // "authorization" header. BAD_CREDENTIALS, READ_ONLY_TOKEN.
  absl::StatusOr<Caller> Authorize(absl::string_view header,
                                   Access needed) const;

 private:
  const std::string path_;
  mutable absl::Mutex mutex_;
  // By digest, so that the time of a lookup says nothing about a token.
  absl::flat_hash_map<std::string, Access> access_;
};

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_ACCESS_TOKENS_H_
