#include "core/values/compare.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "core/base/status.h"

namespace loadstone::values {
namespace {

static_assert(std::numeric_limits<long double>::digits >= 64);

bool IsWideInteger(DataType type) {
  return type == DATA_TYPE_I64 || type == DATA_TYPE_U64;
}

// The chunk's values without any rounding. As doubles, two large integers could
// pass for equal.
absl::StatusOr<std::vector<long double>> ExactValues(ChunkReader& reader) {
  if (!IsWideInteger(reader.dtype())) {
    ASSIGN_OR_RETURN(const auto doubles, reader.Doubles());
    return std::vector<long double>(doubles.begin(), doubles.end());
  }
  std::vector<long double> values(reader.element_count());
  for (size_t i = 0; i < values.size(); ++i) {
    uint64_t bits = 0;
    std::memcpy(&bits, reader.bytes().data() + i * sizeof bits, sizeof bits);
    values[i] = reader.dtype() == DATA_TYPE_U64
                    ? static_cast<long double>(bits)
                    : static_cast<long double>(static_cast<int64_t>(bits));
  }
  return values;
}

template <typename Number>
void AddDifferences(const Number* a, const Number* b, size_t count,
                    const Tolerance& tolerance, Difference& difference) {
  constexpr double kInfinite = std::numeric_limits<double>::infinity();
  for (size_t i = 0; i < count; ++i) {
    if (a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i]))) continue;
    if (!std::isfinite(a[i]) || !std::isfinite(b[i])) {
      difference.max_absolute = difference.max_relative = kInfinite;
      ++difference.differing_count;
      continue;
    }
    const auto distance = static_cast<double>(std::abs(a[i] - b[i]));
    const auto size = static_cast<double>(std::abs(b[i]));
    difference.max_absolute = std::max(difference.max_absolute, distance);
    difference.max_relative = std::max(difference.max_relative,
                                       size > 0 ? distance / size : kInfinite);
    if (distance > tolerance.absolute + tolerance.relative * size) {
      ++difference.differing_count;
    }
  }
}

absl::StatusOr<bool> SameElements(const LazyTensor& a, const LazyTensor& b,
                                  absl::string_view name, Scan& scan) {
  scan.first().Start(a, name);
  scan.second().Start(b, name);
  while (!scan.first().done()) {
    RETURN_IF_ERROR(scan.first().Next());
    RETURN_IF_ERROR(scan.second().Next());
    if (scan.first().elements() != scan.second().elements()) return false;
  }
  return true;
}

Shape WithoutOnes(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

// The permutations of `from` that give the shape `to` but for axes of extent 1.
// Those axes stay in place, since moving them changes no bytes. Of many axes
// only the last few move. The identity, if it suits, comes first.
std::vector<std::vector<int>> PermutationsGiving(const Shape& from,
                                                 const Shape& to) {
  constexpr size_t kMostMovingAxes = 4;
  std::vector<int> identity(from.size());
  std::iota(identity.begin(), identity.end(), 0);
  std::vector<int> places = identity;
  std::erase_if(places, [&](int axis) { return from[axis] == 1; });
  if (places.size() > kMostMovingAxes) {
    places.erase(places.begin(), places.end() - kMostMovingAxes);
  }

  std::vector<std::vector<int>> found;
  std::vector<int> order = places;
  do {
    std::vector<int> axes = identity;
    Shape shape = from;
    for (size_t i = 0; i < places.size(); ++i) {
      axes[places[i]] = order[i];
      shape[places[i]] = from[order[i]];
    }
    if (WithoutOnes(shape) == WithoutOnes(to)) found.push_back(std::move(axes));
  } while (std::next_permutation(order.begin(), order.end()));
  return found;
}

}  // namespace

absl::StatusOr<Difference> CompareValues(const LazyTensor& a,
                                         const LazyTensor& b,
                                         absl::string_view name,
                                         const Tolerance& tolerance,
                                         Scan& scan) {
  ChunkReader& first = scan.first();
  ChunkReader& second = scan.second();
  first.Start(a, name);
  second.Start(b, name);
  Difference difference;
  while (!first.done()) {
    RETURN_IF_ERROR(Annotate(first.Next(), "model A"));
    RETURN_IF_ERROR(Annotate(second.Next(), "model B"));
    if (a.dtype() == b.dtype() && first.bytes() == second.bytes()) continue;
    if (IsWideInteger(a.dtype()) || IsWideInteger(b.dtype())) {
      ASSIGN_OR_RETURN(const auto x, ExactValues(first));
      ASSIGN_OR_RETURN(const auto y, ExactValues(second));
      AddDifferences(x.data(), y.data(), x.size(), tolerance, difference);
    } else {
      ASSIGN_OR_RETURN(const auto x, first.Doubles());
      ASSIGN_OR_RETURN(const auto y, second.Doubles());
      AddDifferences(x.data(), y.data(), x.size(), tolerance, difference);
    }
  }
  return difference;
}

absl::StatusOr<std::optional<Arrangement>> FindArrangement(
    const LazyTensor& source, const LazyTensor& wanted, absl::string_view name,
    Scan& scan) {
  std::optional<Arrangement> found;
  for (std::vector<int>& axes :
       PermutationsGiving(source.shape(), wanted.shape())) {
    ASSIGN_OR_RETURN(const LazyTensor permuted, source.Permute(axes));
    ASSIGN_OR_RETURN(const bool same,
                     SameElements(permuted, wanted, name, scan));
    if (!same) continue;
    if (found.has_value()) {
      found->ambiguous = true;
      break;
    }
    if (std::is_sorted(axes.begin(), axes.end())) axes.clear();
    found = Arrangement{std::move(axes), permuted.shape() != wanted.shape()};
  }
  if (!found.has_value() &&
      WithoutOnes(source.shape()) != WithoutOnes(wanted.shape())) {
    ASSIGN_OR_RETURN(const bool same, SameElements(source, wanted, name, scan));
    if (same) found = Arrangement{.reshaped = true};
  }
  return found;
}

}  // namespace loadstone::values
