#ifndef LOADSTONE_CORE_TENSOR_SHAPE_H_
#define LOADSTONE_CORE_TENSOR_SHAPE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/tensor/data_type.h"

namespace loadstone {

// Extents, outermost first. Empty for a scalar.
using Shape = std::vector<int64_t>;

// These fail with FILE_MALFORMED on a negative extent, or if the product of the
// extents other than zeros passes 2^55, which keeps a size in bits in an int64.
absl::StatusOr<int64_t> ElementCount(absl::Span<const int64_t> shape);
// Rounded up to whole bytes. Also fails for a type that has no width.
absl::StatusOr<uint64_t> ByteSize(DataType type,
                                  absl::Span<const int64_t> shape);

// "[2, 3]".
std::string ShapeText(absl::Span<const int64_t> shape);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_TENSOR_SHAPE_H_
