#ifndef LOADSTONE_SERVER_ACCESS_TOKENS_H_
#define LOADSTONE_SERVER_ACCESS_TOKENS_H_

#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/synchronization/mutex.h"
#include "core/base/caller.h"
#include "server/access/tokens_file.h"

namespace loadstone {

// The bearer tokens in a file, as ParseTokensFile() reads it. Thread-safe.
class Tokens {
 public:
  explicit Tokens(std::string path) : path_(std::move(path)) {}

  // Reads the file, and logs a warning if it has come to hold no token. On an
  // error, which never shows a token, the tokens from before stay in force.
  absl::Status Reload();

  // Returns the caller whose token is in `header`, the value of a request's
  // "authorization" header. BAD_CREDENTIALS, READ_ONLY_TOKEN.
  absl::StatusOr<Caller> Authorize(absl::string_view header,
                                   Access needed) const;

 private:
  const std::string path_;
  mutable absl::Mutex mutex_;
  CallersByDigest callers_;
  bool warned_of_emptiness_ = false;
};

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_ACCESS_TOKENS_H_
