#include "core/formats/common/json.h"

#include <map>
#include <string>
#include <string_view>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "core/base/heap_meter.h"
#include "core/base/status.h"
#include "core/formats/common/checks.h"

namespace loadstone {

absl::StatusOr<simdjson::dom::object> ReadJsonObject(
    const ByteFile& file, uint64_t offset, uint64_t length,
    absl::string_view what, simdjson::dom::parser& parser,
    const Context& context) {
  const Limits& limits = context.limits();
  RETURN_IF_ERROR(file.CheckRange(offset, length));
  RETURN_IF_ERROR(
      limits.header_bytes.Check(length, absl::StrCat("the size of ", what)));
  // The text, and what the parser makes of a usual header.
  RETURN_IF_ERROR(ExpectMemory(4 * length, context));
  std::string text(length + simdjson::SIMDJSON_PADDING, ' ');
  RETURN_IF_ERROR(file.Read(offset, {text.data(), length}, context));

  // A parsed value takes many times the two bytes that can spell it. Real
  // headers spend more than this on each.
  constexpr uint64_t kBytesPerValue = 8;
  if (length > limits.header_bytes.value / kBytesPerValue) {
    const uint64_t values = absl::c_count_if(
        text, [](char c) { return c == ',' || c == '[' || c == '{'; });
    RETURN_IF_ERROR(limits.header_bytes.Check(
        values * kBytesPerValue, absl::StrCat("the parsed size of ", what)));
    // A number takes two words of the parser's tape, and two entries of its
    // index.
    RETURN_IF_ERROR(ExpectMemory(length + 24 * values, context));
  }

  simdjson::dom::object object;
  simdjson::error_code error =
      parser.allocate(length, limits.nesting_depth.value);
  if (error == simdjson::SUCCESS) {
    error = parser.parse(text.data(), length, /*realloc_if_needed=*/false)
                .get(object);
  }
  if (error == simdjson::SUCCESS) return object;
  if (error == simdjson::DEPTH_ERROR) {
    return limits.nesting_depth.Exceeded(limits.nesting_depth.value + 1,
                                         absl::StrCat("the depth of ", what));
  }
  if (offset + length == file.size() &&
      !absl::EndsWith(absl::StripTrailingAsciiWhitespace(text), "}")) {
    return Truncated(what, " stops before its closing brace");
  }
  return Malformed(what, " is not valid JSON (", simdjson::error_message(error),
                   ")");
}

absl::Status ParseJsonMetadata(simdjson::dom::element value,
                               const Limits& limits,
                               std::map<std::string, std::string>& metadata) {
  if (value.is_null()) return absl::OkStatus();
  simdjson::dom::object fields;
  if (value.get(fields) != simdjson::SUCCESS) {
    return Malformed("the metadata is no JSON object");
  }
  for (const auto field : fields) {
    std::string_view text;
    metadata[std::string(field.key)] =
        field.value.get(text) == simdjson::SUCCESS
            ? std::string(text)
            : simdjson::minify(field.value);
    RETURN_IF_ERROR(
        limits.tensors.Check(metadata.size(), "the count of metadata entries"));
  }
  return absl::OkStatus();
}

std::string JsonString(absl::string_view text) {
  std::string json = "\"";
  for (const char c : text) {
    if (static_cast<unsigned char>(c) < 0x20) {
      absl::StrAppendFormat(&json, "\\u%04x", c);
      continue;
    }
    if (c == '"' || c == '\\') json += '\\';
    json += c;
  }
  return json + '"';
}

}  // namespace loadstone
