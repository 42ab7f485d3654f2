#ifndef LOADSTONE_CORE_VIEW_REGEX_TRANSLATE_H_
#define LOADSTONE_CORE_VIEW_REGEX_TRANSLATE_H_

#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace loadstone::regex {

// RE2's \b knows only ASCII. So a pattern with \b or \B runs on a framed text,
// in which each character stands between two copies of a byte that gives its
// class: 'w' for a word character, a newline for a newline, and otherwise '-'.
// So "é!" becomes "wéw-!-". At the edge between two characters, RE2's \b,
// (?m:^) and (?m:$) then see those bytes.
struct Framing {
  // Whether word characters are Unicode's or ASCII's.
  bool unicode = true;
};

std::string Frame(absl::string_view text, const Framing& framing);

// Which texts a translation must be right for. Unicode classes make large, slow
// programs, and nearly every name is ASCII.
enum class Alphabet { kAscii, kUnicode };

struct Translation {
  // In RE2's syntax, with the pattern's groups in order and unnamed.
  std::string expression;
  // If set, `expression` matches framed text, starting at a frame's first byte.
  std::optional<Framing> framing;
  // Not counting the whole match.
  int group_count = 0;
  absl::flat_hash_map<std::string, int> group_numbers;
};

// Rewrites valid UTF-8 in the syntax of Rust's regex crate for RE2, which reads
// much of it differently. Fails with INVALID_PATTERN.
absl::StatusOr<Translation> Translate(absl::string_view pattern,
                                      Alphabet alphabet);

}  // namespace loadstone::regex

#endif  // LOADSTONE_CORE_VIEW_REGEX_TRANSLATE_H_
