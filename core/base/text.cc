#include "core/base/text.h"

#include <algorithm>
#include <cstdint>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "simdjson.h"

namespace loadstone {
namespace {

constexpr size_t kMaxQuotedBytes = 200;

// Decodes the valid UTF-8 sequence `bytes`.
char32_t CodePoint(absl::string_view bytes) {
  const auto lead = static_cast<uint8_t>(bytes[0]);
  if (bytes.size() == 1) return lead;
  char32_t code = lead & (0x7F >> bytes.size());
  for (const char byte : bytes.substr(1)) code = (code << 6) | (byte & 0x3F);
  return code;
}

bool DisturbsLayout(char32_t code) {
  return code < 0x20 || (code >= 0x7F && code <= 0x9F) ||
         (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

// Removes the leading run of digits from `text` and returns it without its
// leading zeros.
absl::string_view TakeNumber(absl::string_view& text) {
  size_t end = 0;
  while (end < text.size() && absl::ascii_isdigit(text[end])) ++end;
  size_t start = 0;
  while (start < end && text[start] == '0') ++start;
  const absl::string_view number = text.substr(start, end - start);
  text.remove_prefix(end);
  return number;
}

}  // namespace

bool IsValidUtf8(absl::string_view text) {
  return simdjson::validate_utf8(text.data(), text.size());
}

std::string Printable(absl::string_view text) {
  std::string result;
  while (!text.empty()) {
    const auto lead = static_cast<uint8_t>(text[0]);
    absl::string_view character =
        text.substr(0, 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0));
    if (lead >= 0x80 && !IsValidUtf8(character)) {
      character = text.substr(0, 1);
      absl::StrAppendFormat(&result, "\\x%02x", lead);
    } else if (const uint32_t code = CodePoint(character);
               !DisturbsLayout(code)) {
      absl::StrAppend(&result, character);
    } else if (code == '\n') {
      result += "\\n";
    } else if (code < 0x80) {
      absl::StrAppendFormat(&result, "\\x%02x", code);
    } else {
      absl::StrAppendFormat(&result, "\\u%04x", code);
    }
    text.remove_prefix(character.size());
  }
  return result;
}

std::string Abbreviate(absl::string_view text, size_t max_bytes) {
  if (text.size() <= max_bytes) return std::string(text);
  size_t end = max_bytes - 3;
  while (end > 0 && (text[end] & 0xC0) == 0x80) --end;
  return absl::StrCat(text.substr(0, end), "...");
}

std::string Quote(absl::string_view text) {
  const std::string printable = Printable(text.substr(0, 2 * kMaxQuotedBytes));
  return absl::StrCat("'", Abbreviate(printable, kMaxQuotedBytes), "'");
}

std::string QuoteSome(absl::Span<const std::string> items, size_t most) {
  std::string result;
  for (const std::string& item : items.subspan(0, most)) {
    absl::StrAppend(&result, result.empty() ? "" : ", ", Quote(item));
  }
  if (items.size() > most) {
    absl::StrAppend(&result, " and ", items.size() - most, " more");
  }
  return result;
}

bool NaturalLess(absl::string_view a, absl::string_view b) {
  // Skip the common prefix, up to the start of any number that it ends in.
  size_t same =
      std::mismatch(a.begin(), a.end(), b.begin(), b.end()).first - a.begin();
  while (same > 0 && absl::ascii_isdigit(a[same - 1])) --same;
  absl::string_view left = a.substr(same);
  absl::string_view right = b.substr(same);
  while (!left.empty() && !right.empty()) {
    if (absl::ascii_isdigit(left[0]) && absl::ascii_isdigit(right[0])) {
      const absl::string_view x = TakeNumber(left);
      const absl::string_view y = TakeNumber(right);
      if (x != y) return x.size() != y.size() ? x.size() < y.size() : x < y;
    } else if (left[0] != right[0]) {
      return static_cast<uint8_t>(left[0]) < static_cast<uint8_t>(right[0]);
    } else {
      left.remove_prefix(1);
      right.remove_prefix(1);
    }
  }
  return left.empty() && right.empty() ? a < b : left.empty();
}

}  // namespace loadstone
