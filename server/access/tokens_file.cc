#include "server/access/tokens_file.h"

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "CLI/CLI.hpp"
#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/digest.h"
#include "core/base/status.h"
#include "core/io/folder.h"
#include "core/remote/hub/hub_path.h"

namespace loadstone {
namespace {

absl::Status BadTokenLine(absl::string_view remedy) {
  return Error(reason::kInvalidConfiguration, remedy);
}

// A name is also a folder of the store.
bool IsTenantName(absl::string_view name) {
  return !name.empty() && name.size() <= 64 && absl::ascii_isalnum(name[0]) &&
         absl::c_all_of(name, [](char c) {
           return absl::ascii_isalnum(c) || absl::StrContains("-_.", c);
         });
}

absl::StatusOr<std::string> ParsePrefix(absl::string_view text) {
  if (text == "*") return "";
  const std::string short_form = ShortHubName(text);
  text = short_form;
  std::string scheme;
  for (const char* known : {"hf://", "s3://"}) {
    if (scheme.empty() && absl::ConsumePrefix(&text, known)) scheme = known;
  }
  const absl::StatusOr<std::string> path = NormalizePath(text);
  if (!path.ok() || absl::StrContains(*path, '*') ||
      (scheme == "hf://" && absl::StrContains(*path, '@')) ||
      (scheme.empty() && (path->empty() || absl::StrContains(*path, ':')))) {
    return BadTokenLine(
        "models= takes prefixes such as team-a/, hf://ORG/ or "
        "s3://BUCKET/FOLDER/, relative to the roots and without wildcards or a "
        "revision, or * for every model");
  }
  return absl::StrCat(scheme, *path, path->empty() ? "" : "/");
}

absl::StatusOr<Prefixes> ParsePrefixes(absl::string_view text) {
  std::vector<std::string> prefixes;
  for (const absl::string_view item :
       absl::StrSplit(text, ',', absl::SkipEmpty())) {
    ASSIGN_OR_RETURN(prefixes.emplace_back(), ParsePrefix(item));
  }
  return Prefixes(std::move(prefixes));
}

// With the units that flags take.
absl::StatusOr<uint64_t> ParseQuota(std::string text) {
  try {
    CLI::AsSizeValue(/*kb_is_1000=*/true)(text);  // Rewrites it in bytes.
  } catch (const CLI::ValidationError&) {
    text.clear();
  }
  uint64_t bytes = 0;
  if (!absl::SimpleAtoi(text, &bytes) || bytes == 0 || bytes > INT64_MAX) {
    return BadTokenLine("quota= takes a size above zero, such as 50GiB");
  }
  return bytes;
}

absl::StatusOr<Caller> ParseCaller(
    const std::vector<absl::string_view>& words) {
  absl::Status malformed = BadTokenLine(
      "write 'read-only TOKEN' or 'read-write TOKEN', and then any of name=, "
      "models= and quota=, each once and without spaces");
  if (words.size() < 2 || (words[0] != "read-only" && words[0] != "read-write"))
    return malformed;
  Caller caller;
  caller.access = words[0] == "read-only" ? Access::kRead : Access::kWrite;
  for (size_t i = 2; i < words.size(); ++i) {
    absl::string_view value = words[i];
    if (caller.name.empty() && absl::ConsumePrefix(&value, "name=")) {
      if (!IsTenantName(value)) {
        return BadTokenLine(
            "name= takes up to 64 letters, digits, '-', '_' and '.', the first "
            "a letter or digit");
      }
      caller.name = std::string(value);
    } else if (!caller.prefixes.limited() &&
               absl::ConsumePrefix(&value, "models=")) {
      ASSIGN_OR_RETURN(caller.prefixes, ParsePrefixes(value));
    } else if (caller.store_quota_bytes == 0 &&
               absl::ConsumePrefix(&value, "quota=")) {
      ASSIGN_OR_RETURN(caller.store_quota_bytes,
                       ParseQuota(std::string(value)));
    } else {
      return malformed;
    }
  }
  if (caller.prefixes.limited() && caller.name.empty())
    return BadTokenLine("models= needs name=, which owns the token's uploads");
  if (caller.store_quota_bytes > 0 && !caller.prefixes.limited()) {
    return BadTokenLine(
        "quota= needs models=, as unlimited tokens share their uploads; "
        "models=* covers every model");
  }
  return caller;
}

using Quotas = std::map<std::string, uint64_t>;

absl::Status AddTokenLine(absl::string_view line, CallersByDigest& callers,
                          Quotas& quotas) {
  const std::vector<absl::string_view> words =
      absl::StrSplit(absl::StripPrefix(line, "\xEF\xBB\xBF"),
                     absl::ByAnyChar(" \t"), absl::SkipEmpty());
  if (words.empty() || words[0][0] == '#') return absl::OkStatus();
  ASSIGN_OR_RETURN(const Caller caller, ParseCaller(words));
  if (callers.try_emplace(Sha256Hex(words[1]), caller).first->second != caller)
    return BadTokenLine("it repeats a token with other access; keep one");
  const uint64_t quota = caller.store_quota_bytes;
  if (quota > 0 &&
      quotas.try_emplace(caller.name, quota).first->second != quota)
    return BadTokenLine("an earlier line gives this name another quota");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<CallersByDigest> ParseTokensFile(absl::string_view text) {
  if (absl::StrContains(text, '\0'))
    return BadTokenLine("it is UTF-16 or is not text; save it as UTF-8");
  CallersByDigest callers;
  Quotas quotas;
  int number = 0;
  const std::string lines =
      absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}});
  for (const absl::string_view line : absl::StrSplit(lines, '\n')) {
    RETURN_IF_ERROR(Annotate(AddTokenLine(line, callers, quotas),
                             absl::StrCat("line ", ++number)));
  }
  // A quota is the name's, whichever of its lines gives it.
  for (auto& [digest, caller] : callers)
    caller.store_quota_bytes = quotas[caller.owner()];
  return callers;
}

}  // namespace loadstone
