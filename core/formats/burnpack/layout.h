#ifndef LOADSTONE_CORE_FORMATS_BURNPACK_LAYOUT_H_
#define LOADSTONE_CORE_FORMATS_BURNPACK_LAYOUT_H_

#include <cstdint>

#include "absl/strings/string_view.h"
#include "core/tensor/data_type.h"

namespace loadstone::burnpack {

// A file is the magic, a 16-bit version, the 32-bit length of a CBOR header,
// that header, and the data. Since Burn 0.20 the data and each tensor in it
// start on a multiple of the alignment.
inline constexpr absl::string_view kMagic = "NRUB";
inline constexpr uint16_t kVersion = 1;
inline constexpr uint64_t kPrefixBytes = 10;
inline constexpr uint64_t kAlignment = 256;

// Whether Burn has the type under the name that DataTypeName() gives.
inline bool HasNumericType(DataType type) {
  return (IsInteger(type) && BitWidth(type) >= 8) ||
         (IsFloat(type) && BitWidth(type) >= 16);
}

}  // namespace loadstone::burnpack

#endif  // LOADSTONE_CORE_FORMATS_BURNPACK_LAYOUT_H_
