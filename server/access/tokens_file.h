#ifndef LOADSTONE_SERVER_ACCESS_TOKENS_FILE_H_
#define LOADSTONE_SERVER_ACCESS_TOKENS_FILE_H_

#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/caller.h"

namespace loadstone {

// By the token's SHA-256, so that the time of a lookup says nothing about it.
using CallersByDigest = absl::flat_hash_map<std::string, Caller>;

// Reads lines of the form
//
//   read-only|read-write TOKEN [name=NAME] [models=PREFIX,...] [quota=SIZE]
//
// and skips blank ones and those that start with "#". INVALID_CONFIGURATION
// gives the line's number and none of its text, as any word may be a token.
absl::StatusOr<CallersByDigest> ParseTokensFile(absl::string_view text);

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_ACCESS_TOKENS_FILE_H_
