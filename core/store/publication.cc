#include "core/store/publication.h"

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "core/base/digest.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace loadstone {
namespace {

bool IsWordCharacter(char c) { return absl::ascii_isalnum(c) || c == '_'; }

bool IsRepoSegment(absl::string_view segment) {
  return !segment.empty() && segment.size() <= 96 &&
         IsWordCharacter(segment.front()) && IsWordCharacter(segment.back()) &&
         absl::c_all_of(segment, [](char c) {
           return IsWordCharacter(c) || c == '-' || c == '.';
         });
}

// Returns whether the line is a field that this release knows. An unknown one
// might restrict the name, so it is not skipped.
bool DecodeField(absl::string_view line, Publication& publication,
                 std::optional<std::vector<std::string>>& prefixes) {
  const std::pair<absl::string_view, absl::string_view> field =
      absl::StrSplit(line, absl::MaxSplits(' ', 1));
  const auto& [key, value] = field;
  if (key == "name") return value == publication.name;
  if (key == "model") return absl::CUnescape(value, &publication.model);
  if (key == "view") return absl::Base64Unescape(value, &publication.view);
  if (key == "ref") return absl::CUnescape(value, &publication.ref);
  if (key == "adapter") {
    const std::pair<absl::string_view, absl::string_view> name_and_ref =
        absl::StrSplit(value, absl::MaxSplits(' ', 1));
    std::string name;
    return absl::Base64Unescape(name_and_ref.first, &name) &&
           absl::CUnescape(name_and_ref.second,
                           &publication.adapter_refs[name]);
  }
  if (key == "size") return absl::SimpleAtoi(value, &publication.size_bytes);
  if (key == "time")
    return absl::ParseTime(absl::RFC3339_sec, value, &publication.time,
                           nullptr);
  if (key == "publisher")
    return absl::CUnescape(value, &publication.publisher.name);
  if (key == "limited") {
    prefixes.emplace();
    return true;
  }
  return key == "prefix" && prefixes.has_value() &&
         absl::CUnescape(value, &prefixes->emplace_back());
}

}  // namespace

bool IsPublishableName(absl::string_view name) {
  const size_t slash = name.find('/');
  return slash != absl::string_view::npos &&
         IsRepoSegment(name.substr(0, slash)) &&
         IsRepoSegment(name.substr(slash + 1)) &&
         !absl::StrContains(name, "--") && !absl::StrContains(name, "..") &&
         !absl::EndsWith(name, ".git");
}

std::string EncodePublication(const Publication& publication) {
  std::string text;
  const auto add = [&text](absl::string_view key, absl::string_view value) {
    absl::StrAppend(&text, key, " ", absl::CEscape(value), "\n");
  };
  add("name", publication.name);
  add("model", publication.model);
  add("view", absl::Base64Escape(publication.view));
  add("ref", publication.ref);
  for (const auto& [name, ref] : publication.adapter_refs)
    add("adapter", absl::StrCat(absl::Base64Escape(name), " ", ref));
  add("size", absl::StrCat(publication.size_bytes));
  add("time", absl::FormatTime(absl::RFC3339_sec, publication.time,
                               absl::UTCTimeZone()));
  add("publisher", publication.publisher.name);
  if (const Prefixes& prefixes = publication.publisher.prefixes;
      prefixes.limited()) {
    text += "limited\n";
    for (const std::string& prefix : prefixes.list()) add("prefix", prefix);
  }
  return absl::StrCat(Sha256Hex(text), "\n", text);
}

absl::StatusOr<Publication> DecodePublication(const std::string& name,
                                              absl::string_view text) {
  const std::pair<absl::string_view, absl::string_view> digest_and_fields =
      absl::StrSplit(text, absl::MaxSplits('\n', 1));
  const absl::string_view fields = digest_and_fields.second;
  bool whole = digest_and_fields.first == Sha256Hex(fields);
  Publication publication = {.name = name};
  std::optional<std::vector<std::string>> prefixes;
  for (const absl::string_view line :
       absl::StrSplit(fields, '\n', absl::SkipEmpty())) {
    whole = whole && DecodeField(line, publication, prefixes);
  }
  if (!whole) {
    return Error(reason::kDataCorrupted, "the store's record of ", Quote(name),
                 " is damaged; publish the name again, or remove it");
  }
  if (prefixes) publication.publisher.prefixes = Prefixes(*std::move(prefixes));
  return publication;
}

}  // namespace loadstone
