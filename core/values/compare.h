#ifndef LOADSTONE_CORE_VALUES_COMPARE_H_
#define LOADSTONE_CORE_VALUES_COMPARE_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/tensor/lazy_tensor.h"
#include "core/values/scan.h"

// Compares one tensor with another. Each `name` is for errors.
namespace loadstone::values {

// values.proto defines these, and the fields of Difference.
struct Tolerance {
  double absolute = 0;
  double relative = 0;
};

struct Difference {
  double max_absolute = 0;
  double max_relative = 0;
  uint64_t differing_count = 0;
};

// The tensors have one shape, and either both are complex or neither is.
absl::StatusOr<Difference> CompareValues(const LazyTensor& a,
                                         const LazyTensor& b,
                                         absl::string_view name,
                                         const Tolerance& tolerance,
                                         Scan& scan);

// A permutation of axes that, with a reshape if the shapes then differ, turns
// one tensor into another.
struct Arrangement {
  // Empty if the order stays.
  std::vector<int> axes;
  bool reshaped = false;
  // Another permutation works too, as for a symmetric matrix.
  bool ambiguous = false;
};

// Finds how `source` gives the very bytes of `wanted`, which has the same type
// and number of elements.
absl::StatusOr<std::optional<Arrangement>> FindArrangement(
    const LazyTensor& source, const LazyTensor& wanted, absl::string_view name,
    Scan& scan);

}  // namespace loadstone::values

#endif  // LOADSTONE_CORE_VALUES_COMPARE_H_
