#ifndef LOADSTONE_CORE_TENSOR_CONVERSION_H_
#define LOADSTONE_CORE_TENSOR_CONVERSION_H_

#include <cstddef>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "core/tensor/data_type.h"

namespace loadstone {

// A change made to each element by itself.
struct Conversion {
  enum class Kind { kCast, kByteSwap, kConjugate, kNegate };

  Kind kind;
  // These differ only for a cast.
  DataType from;
  DataType to;

  bool operator==(const Conversion&) const = default;
};

// The bytes that an element takes while it is worked on: one of under 8 bits
// lies in the low end of a byte of its own.
inline size_t UnpackedWidth(DataType type) { return (BitWidth(type) + 7) / 8; }

// Applies `chain`, last entry first, to `count` unpacked elements. The chain is
// not empty, and the buffers do not overlap and need no alignment.
//
// VALUE_OUT_OF_RANGE: a cast met a value that its type cannot hold.
absl::Status Convert(absl::Span<const Conversion> chain, const char* in,
                     char* out, size_t count);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_TENSOR_CONVERSION_H_
