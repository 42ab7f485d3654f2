#include "server/access/tokens.h"

#include <fstream>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/base/digest.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "server/telemetry/log.h"

namespace loadstone {

absl::Status Tokens::Reload() {
  std::ifstream file(path_);
  std::string text;
  for (std::string line; std::getline(file, line);) text += line + "\n";
  if (!file.eof()) {
    return Error(reason::kInvalidConfiguration, "cannot read the tokens file ",
                 Quote(path_), "; check --tokens-file");
  }
  absl::StatusOr<CallersByDigest> callers = ParseTokensFile(text);
  RETURN_IF_ERROR(
      Annotate(callers.status(), "the tokens file " + Quote(path_)));
  const absl::MutexLock lock(&mutex_);
  callers_ = *std::move(callers);
  if (callers_.empty() && !warned_of_emptiness_) {
    LogLine(LogLevel::kWarning, "no_tokens")
        .Add("path", path_)
        .Add("error", "the tokens file has no token, so every call is refused");
  }
  warned_of_emptiness_ = callers_.empty();
  return absl::OkStatus();
}

absl::StatusOr<Caller> Tokens::Authorize(absl::string_view header,
                                         Access needed) const {
  constexpr absl::string_view kScheme = "Bearer ";
  if (!absl::StartsWithIgnoreCase(header, kScheme)) {
    return Error(reason::kBadCredentials,
                 "this server needs a token; send the header 'authorization: "
                 "Bearer TOKEN'");
  }
  const std::string digest =
      Sha256Hex(absl::StripAsciiWhitespace(header.substr(kScheme.size())));
  const absl::MutexLock lock(&mutex_);
  const auto found = callers_.find(digest);
  if (found == callers_.end()) {
    return Error(
        reason::kBadCredentials,
        "the token is not one of this server's; ask its operator for one");
  }
  if (found->second.access < needed) {
    return Error(
        reason::kReadOnlyToken,
        "the token is read-only, and this call needs a read-write one");
  }
  return found->second;
}

}  // namespace loadstone
