#include "core/view/regex/replacement.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/view/segments.h"

namespace loadstone::regex {
namespace {

// Removes the reference that follows a dollar sign from `rest`, if it is well
// formed, and returns its number or name.
std::optional<absl::string_view> TakeReference(absl::string_view& rest) {
  const absl::string_view text = rest;
  if (!text.empty() && text[0] == '{') {
    const size_t closing = text.find('}');
    if (closing == absl::string_view::npos) return std::nullopt;
    rest.remove_prefix(closing + 1);
    return text.substr(1, closing - 1);
  }
  size_t end = 0;
  while (end < text.size() &&
         (absl::ascii_isalnum(text[end]) || text[end] == '_')) {
    ++end;
  }
  if (end == 0) return std::nullopt;
  rest.remove_prefix(end);
  return text.substr(0, end);
}

std::optional<int> FindGroup(absl::string_view reference,
                             const Pattern& pattern) {
  const std::optional<uint64_t> number = ParseIndex(reference);
  if (!number.has_value()) return pattern.GroupNumber(reference);
  if (*number > pattern.group_count()) return std::nullopt;
  return static_cast<int>(*number);
}

// How to mend a reference that names no group.
std::string Remedy(absl::string_view reference, const Pattern& pattern) {
  for (size_t length = reference.size(); length-- > 1;) {
    const absl::string_view group = reference.substr(0, length);
    if (FindGroup(group, pattern).has_value()) {
      return absl::StrCat(
          "write ",
          Quote(absl::StrCat("${", group, "}", reference.substr(length))));
    }
  }
  return absl::StrCat("it has ", pattern.group_count(),
                      " group(s); add one in parentheses, or write $$ for a "
                      "dollar sign");
}

}  // namespace

absl::StatusOr<Replacement> Replacement::Compile(absl::string_view source,
                                                 const Pattern& pattern,
                                                 const Limits& limits) {
  RETURN_IF_ERROR(
      limits.name_bytes.Check(source.size(), "a replacement's length"));
  if (!IsValidUtf8(source)) {
    return Error(reason::kInvalidPattern, "the replacement ", Quote(source),
                 " is not valid UTF-8");
  }
  Replacement result;
  result.pieces_.emplace_back();
  for (absl::string_view rest = source; !rest.empty();) {
    const char character = rest[0];
    rest.remove_prefix(1);
    std::optional<absl::string_view> reference;
    if (character == '$' && !absl::ConsumePrefix(&rest, "$")) {
      reference = TakeReference(rest);
    }
    if (!reference.has_value()) {
      result.pieces_.back().text += character;
      continue;
    }
    const std::optional<int> group = FindGroup(*reference, pattern);
    if (!group.has_value()) {
      return Error(reason::kInvalidPattern, "the replacement ", Quote(source),
                   " refers to the group ", Quote(*reference),
                   ", which the pattern ", Quote(pattern.source()), " lacks; ",
                   Remedy(*reference, pattern));
    }
    result.last_group_ = std::max(result.last_group_, *group);
    result.pieces_.back().group = group;
    result.pieces_.emplace_back();
  }
  return result;
}

absl::StatusOr<std::optional<std::string>> Replacement::Apply(
    Pattern& pattern, absl::string_view name, const Context& context) const {
  std::string result;
  const auto append = [&](absl::string_view text) {
    const Limit& limit = context.limits().name_bytes;
    if (result.size() + text.size() > limit.value) {
      return limit.Exceeded(
          result.size() + text.size(),
          absl::StrCat("the length of the new name of ", Quote(name)));
    }
    result.append(text.data(), text.size());
    return absl::OkStatus();
  };

  // Where in `name` the last match ended. Empty until there is a match.
  std::optional<size_t> done;
  RETURN_IF_ERROR(pattern.ForEachMatch(
      name, last_group_, [&](Pattern::Groups groups) -> absl::Status {
        const size_t from = done.value_or(0);
        const size_t start = name.empty() ? 0 : groups[0].data() - name.data();
        RETURN_IF_ERROR(append(name.substr(from, start - from)));
        for (const Piece& piece : pieces_) {
          RETURN_IF_ERROR(append(piece.text));
          if (piece.group) RETURN_IF_ERROR(append(groups[*piece.group]));
        }
        done = start + groups[0].size();
        return context.Check();
      }));
  if (!done.has_value()) return std::nullopt;
  RETURN_IF_ERROR(append(name.substr(*done)));
  return result;
}

}  // namespace loadstone::regex
