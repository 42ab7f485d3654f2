#ifndef LOADSTONE_CORE_BASE_TEXT_H_
#define LOADSTONE_CORE_BASE_TEXT_H_

#include <cstddef>
#include <string>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace loadstone {

// Protobuf strings must pass this, or clients cannot parse the message.
bool IsValidUtf8(absl::string_view text);

// `text` as one line of valid UTF-8: control characters, line separators,
// direction overrides and stray bytes become escapes such as \n and \x1b.
std::string Printable(absl::string_view text);

// At most `max_bytes` of `text`, cut between characters and ending in "..." if
// anything is lost. `max_bytes` is at least 3.
std::string Abbreviate(absl::string_view text, size_t max_bytes);

// Untrusted text for a message: printable, abbreviated, in single quotes.
std::string Quote(absl::string_view text);

// "'a', 'b' and 7 more": the first few of `items`, quoted.
std::string QuoteSome(absl::Span<const std::string> items, size_t most = 8);

// Orders runs of digits by value, so "e.2" comes before "e.10". A strict total
// order: names that differ only in leading zeros fall back to byte order.
bool NaturalLess(absl::string_view a, absl::string_view b);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_BASE_TEXT_H_
