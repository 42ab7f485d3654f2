// The layout is that of numpy.lib.format, versions 1.0 to 3.0: a magic string,
// a version, a length, and a Python dict literal of that length.

#include "core/formats/numpy/header.h"

#include <optional>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/arithmetic.h"
#include "core/base/status.h"
#include "core/formats/common/checks.h"
#include "core/formats/common/little_endian.h"

namespace loadstone::numpy {
namespace {

constexpr absl::string_view kMagic = "\x93NUMPY";
constexpr size_t kLengthOffset = 8;

// The rest of the dict from the value of `key` on, or nothing.
absl::string_view ValueOf(absl::string_view dict, absl::string_view key) {
  const size_t start = dict.find(absl::StrCat("'", key, "'"));
  if (start == absl::string_view::npos) return "";
  dict = absl::StripLeadingAsciiWhitespace(dict.substr(start + key.size() + 2));
  if (!absl::ConsumePrefix(&dict, ":")) return "";
  return absl::StripLeadingAsciiWhitespace(dict);
}

// What lies between the two delimiters, if `text` starts with the first.
std::optional<absl::string_view> Between(absl::string_view text, char open,
                                         char close) {
  const size_t end = text.find(close, 1);
  if (end == absl::string_view::npos || text[0] != open) return std::nullopt;
  return text.substr(1, end - 1);
}

std::optional<Shape> ParseShape(absl::string_view value) {
  const std::optional<absl::string_view> items = Between(value, '(', ')');
  if (!items.has_value()) return std::nullopt;
  Shape shape;
  for (absl::string_view item :
       absl::StrSplit(*items, ',', absl::SkipWhitespace())) {
    // Python 2 marks a long integer.
    item = absl::StripSuffix(absl::StripAsciiWhitespace(item), "L");
    if (!absl::SimpleAtoi(item, &shape.emplace_back())) return std::nullopt;
  }
  return shape;
}

absl::Status ParseDict(std::string dict, const Limits& limits, Header& header) {
  for (char& c : dict) c = c == '"' ? '\'' : c;
  const absl::string_view description = ValueOf(dict, "descr");
  if (absl::StartsWith(description, "[")) {
    header.type_code = 'V';
    return absl::OkStatus();
  }
  std::optional<absl::string_view> code = Between(description, '\'', '\'');
  const std::optional<Shape> shape = ParseShape(ValueOf(dict, "shape"));
  const absl::string_view order = ValueOf(dict, "fortran_order");
  const bool column_major = absl::StartsWith(order, "True");
  if (!code.has_value() || code->empty() || !shape.has_value() ||
      !(column_major || absl::StartsWith(order, "False"))) {
    return Malformed("its NumPy header lacks a descr, fortran_order or shape");
  }
  RETURN_IF_ERROR(limits.rank.Check(shape->size(), "the rank"));
  const bool big_endian = code->front() == '>';
  if (absl::StrContains("<>|=", code->front())) code->remove_prefix(1);
  header.type_code = std::string(*code);
  header.layout = {FindType(*code).value_or(DATA_TYPE_UNSPECIFIED), *shape,
                   big_endian, column_major};
  return absl::OkStatus();
}

}  // namespace

bool LooksLikeNpy(absl::string_view head) {
  return absl::StartsWith(head, kMagic);
}

absl::StatusOr<Header> ParseHeader(absl::string_view head, uint64_t file_size,
                                   const Limits& limits) {
  if (head.size() < kLengthOffset + sizeof(uint32_t)) {
    return Truncated("it ends within its NumPy header");
  }
  const int version = static_cast<uint8_t>(head[kMagic.size()]);
  if (version < 1 || version > 3) {
    return Error(reason::kFormatUnsupported, "it is a NumPy file of version ",
                 version, "; save it with version 1, 2 or 3");
  }
  const uint64_t start =
      kLengthOffset + (version == 1 ? sizeof(uint16_t) : sizeof(uint32_t));
  const uint64_t length = version == 1
                              ? LoadLittleEndian<uint16_t>(head, kLengthOffset)
                              : LoadLittleEndian<uint32_t>(head, kLengthOffset);
  if (!RangeFits(start, length, file_size)) {
    return Truncated("it ends within its NumPy header");
  }
  Header header{.data_offset = start + length};
  RETURN_IF_ERROR(
      ParseDict(std::string(head.substr(start, length)), limits, header));
  return header;
}

}  // namespace loadstone::numpy
