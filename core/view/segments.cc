#include "core/view/segments.h"

#include <algorithm>
#include <charconv>
#include <system_error>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/text.h"

namespace loadstone {
namespace {

// Where the first segment that differs starts, or else the last of the shorter
// name.
size_t StartOfDifference(absl::string_view a, absl::string_view b) {
  const size_t same =
      std::mismatch(a.begin(), a.end(), b.begin(), b.end()).first - a.begin();
  return a.substr(0, same).rfind('.') + 1;
}

absl::string_view SegmentAt(absl::string_view name, size_t start) {
  return name.substr(start, name.find('.', start) - start);
}

}  // namespace

std::vector<absl::string_view> Segments(absl::string_view name) {
  if (name.empty()) return {name};
  return absl::StrSplit(name, '.');
}

absl::string_view ModuleOf(absl::string_view name) {
  const size_t dot = name.rfind('.');
  return name.substr(0, dot == absl::string_view::npos ? 0 : dot);
}

absl::string_view LastSegment(absl::string_view name) {
  return name.substr(name.rfind('.') + 1);
}

size_t CommonSegments(absl::string_view a, absl::string_view b) {
  const size_t start = StartOfDifference(a, b);
  return std::count(a.begin(), a.begin() + start, '.') +
         (SegmentAt(a, start) == SegmentAt(b, start) ? 1 : 0);
}

std::optional<uint64_t> ParseIndex(absl::string_view segment) {
  absl::ConsumePrefix(&segment, "+");
  uint64_t value = 0;
  const char* end = segment.data() + segment.size();
  const auto [stop, error] = std::from_chars(segment.data(), end, value);
  if (error != std::errc() || stop != end) return std::nullopt;
  return value;
}

std::optional<uint64_t> ParsePlainIndex(absl::string_view segment) {
  if (segment.size() > 1 && (segment[0] == '0' || segment[0] == '+')) {
    return std::nullopt;
  }
  return ParseIndex(segment);
}

bool DepthFirstLess(absl::string_view a, absl::string_view b,
                    std::optional<uint64_t> (*parse)(absl::string_view)) {
  const size_t start = StartOfDifference(a, b);
  const absl::string_view left = SegmentAt(a, start);
  const absl::string_view right = SegmentAt(b, start);
  if (left == right) return a.size() < b.size();
  const std::optional<uint64_t> x = parse(left);
  const std::optional<uint64_t> y = parse(right);
  if (x == y) return NaturalLess(left, right);
  return x.has_value() && (!y.has_value() || *x < *y);
}

}  // namespace loadstone
