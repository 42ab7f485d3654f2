#include "server/access/tokens.h"

#include <fstream>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/digest.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace loadstone {

absl::Status Tokens::Reload() {
  std::ifstream file(path_);
  absl::flat_hash_map<std::string, Access> access;
  std::string line;
  for (int number = 1; std::getline(file, line); ++number) {
    const std::vector<absl::string_view> words =
        absl::StrSplit(absl::StripPrefix(line, "\xEF\xBB\xBF"),
                       absl::ByAnyChar(" \t\r"), absl::SkipEmpty());
    if (words.empty() || words[0][0] == '#') continue;
    const auto invalid = [&](absl::string_view remedy) {
      return Error(reason::kInvalidConfiguration, "line ", number,
                   " of the tokens file ", Quote(path_), remedy);
    };
    if (words.size() != 2 ||
        (words[0] != "read-only" && words[0] != "read-write")) {
      return invalid(" must be 'read-only TOKEN' or 'read-write TOKEN'");
    }
    const Access granted =
        words[0] == "read-only" ? Access::kRead : Access::kWrite;
    if (access.try_emplace(Sha256Hex(words[1]), granted).first->second !=
        granted) {
      return invalid(" repeats a token with other access; keep one of the two");
    }
  }
  if (!file.eof()) {
    return Error(reason::kInvalidConfiguration, "cannot read the tokens file ",
                 Quote(path_), "; check --tokens-file");
  }
  const absl::MutexLock lock(&mutex_);
  access_ = std::move(access);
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
  const auto found = access_.find(digest);
  if (found == access_.end()) {
    return Error(
        reason::kBadCredentials,
        "the token is not one of this server's; ask its operator for one");
  }
  if (found->second < needed) {
    return Error(
        reason::kReadOnlyToken,
        "the token is read-only, and this call needs a read-write one");
  }
  return Caller{.access = found->second};
}

}  // namespace loadstone
