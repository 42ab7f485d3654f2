#ifndef LOADSTONE_CORE_VIEW_SEGMENTS_H_
#define LOADSTONE_CORE_VIEW_SEGMENTS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/strings/string_view.h"

// A name's segments are the texts between its dots. Even an empty name has one.

namespace loadstone {

std::vector<absl::string_view> Segments(absl::string_view name);

// All that comes before the last dot, or nothing, and all that follows it.
absl::string_view ModuleOf(absl::string_view name);
absl::string_view LastSegment(absl::string_view name);

// How many whole segments both names start with.
size_t CommonSegments(absl::string_view a, absl::string_view b);

// An unsigned 64-bit number as Rust parses it: ASCII digits after at most one
// plus sign.
std::optional<uint64_t> ParseIndex(absl::string_view segment);
// The same, but only if `segment` is the number's shortest spelling.
std::optional<uint64_t> ParsePlainIndex(absl::string_view segment);

// Orders names depth first: a name comes just before those that extend it.
// Among siblings, those that `parse` takes for indices come first, by value,
// and the rest follow in natural order.
bool DepthFirstLess(absl::string_view a, absl::string_view b,
                    std::optional<uint64_t> (*parse)(absl::string_view));

}  // namespace loadstone

#endif  // LOADSTONE_CORE_VIEW_SEGMENTS_H_
