#ifndef LOADSTONE_CORE_FORMATS_COMMON_JSON_H_
#define LOADSTONE_CORE_FORMATS_COMMON_JSON_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/context.h"
#include "core/io/byte_file.h"
#include "simdjson.h"

namespace loadstone {

// Parses the JSON object that fills a range of `file`, within the limits on a
// header. The result lives in `parser`. `what` names it in errors.
absl::StatusOr<simdjson::dom::object> ReadJsonObject(
    const ByteFile& file, uint64_t offset, uint64_t length,
    absl::string_view what, simdjson::dom::parser& parser,
    const Context& context);

// Adds the members of an object, or of null, to `metadata`: a string as its own
// text, and any other value as JSON.
absl::Status ParseJsonMetadata(simdjson::dom::element value,
                               const Limits& limits,
                               std::map<std::string, std::string>& metadata);

// `text`, which is valid UTF-8, as a JSON string with its quotes.
std::string JsonString(absl::string_view text);

inline absl::string_view AbslView(std::string_view text) {
  return {text.data(), text.size()};
}

}  // namespace loadstone

#endif  // LOADSTONE_CORE_FORMATS_COMMON_JSON_H_
