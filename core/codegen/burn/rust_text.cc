#include "core/codegen/burn/rust_text.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/base/text.h"

namespace loadstone::burn {

namespace {

constexpr size_t kMaxCommentBytes = 200;

template <typename T>
std::string ShortestDigits(T value, absl::string_view type) {
  if (std::isnan(value)) return absl::StrCat(type, "::NAN");
  if (std::isinf(value)) {
    return absl::StrCat(type, value < 0 ? "::NEG_INFINITY" : "::INFINITY");
  }
  char buffer[32];
  std::string text(buffer, std::to_chars(buffer, std::end(buffer), value).ptr);
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  return absl::StrReplaceAll(text, {{"e-0", "e-"}, {"e+0", "e"}, {"e+", "e"}});
}

bool IsNameCharacter(char c) { return absl::ascii_isalnum(c) || c == '_'; }

Token::After WhatPrecedes(absl::string_view before) {
  if (absl::EndsWith(before, "::")) return Token::After::kColons;
  return absl::EndsWith(before, ".") && !absl::EndsWith(before, "..")
             ? Token::After::kDot
             : Token::After::kNothing;
}

}  // namespace

std::string Tuple(absl::Span<const std::string> items) {
  if (items.size() == 1) return items[0];
  return absl::StrCat("(", absl::StrJoin(items, ", "), ")");
}

std::string NativeType(DataType dtype) {
  if (IsHalf(dtype)) return "f32";
  return absl::AsciiStrToLower(DataTypeName(dtype));
}

std::string IntLiteral(int64_t value, DataType dtype) {
  if (dtype == DATA_TYPE_BOOL) return Spell(value != 0);
  if (dtype == DATA_TYPE_I64) {
    if (value == std::numeric_limits<int64_t>::max()) return "i64::MAX";
    if (value == std::numeric_limits<int64_t>::min()) return "i64::MIN";
  }
  // Rust takes a bare integer for an i32 where any type would do.
  const bool bare = value == static_cast<int32_t>(value);
  return absl::StrCat(value, bare ? "" : NativeType(dtype));
}

std::string FloatLiteral(double value, DataType dtype) {
  return dtype == DATA_TYPE_F64
             ? ShortestDigits(value, "f64")
             : ShortestDigits(static_cast<float>(value), "f32");
}

std::string Spell(float value) { return ShortestDigits(value, "f64"); }

std::string CommentText(absl::string_view text) {
  const std::string line = Printable(Abbreviate(text, kMaxCommentBytes));
  return absl::StrCat("`", absl::StrReplaceAll(line, {{"`", "\\x60"}}), "`");
}

bool IsKeyword(absl::string_view word) {
  constexpr absl::string_view kKeywords =
      " abstract as async await become box break const continue crate do dyn "
      "else enum extern false final fn for gen if impl in let loop macro match "
      "mod move mut override priv pub ref return self static struct super "
      "trait true try type typeof unsafe unsized use virtual where while "
      "yield ";
  return absl::StrContains(kKeywords, absl::StrCat(" ", word, " "));
}

std::vector<Token> Tokenize(absl::string_view code) {
  std::vector<Token> tokens;
  for (size_t at = 0; at < code.size();) {
    const size_t start = at++;
    if (code[start] == '"') {
      at = std::min(code.find('"', at), code.size()) + 1;
    } else if (code.substr(start, 2) == "//") {
      at = code.find('\n', at);
    } else if (IsNameCharacter(code[start])) {
      while (at < code.size() && IsNameCharacter(code[at])) ++at;
      if (absl::ascii_isdigit(code[start])) continue;
      tokens.push_back({code.substr(start, at - start), start,
                        WhatPrecedes(code.substr(0, start))});
    }
  }
  return tokens;
}

}  // namespace loadstone::burn
