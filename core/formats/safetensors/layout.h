#ifndef LOADSTONE_CORE_FORMATS_SAFETENSORS_LAYOUT_H_
#define LOADSTONE_CORE_FORMATS_SAFETENSORS_LAYOUT_H_

#include <cstdint>

#include "core/tensor/data_type.h"

namespace loadstone::safetensors {

// A file is the header's length in this many bytes, the JSON header, the data.
inline constexpr uint64_t kLengthBytes = 8;
inline constexpr char kMetadataKey[] = "__metadata__";

// Whether the format has the type, which it then spells as DataTypeName() does.
inline bool HasType(DataType type) {
  return BitWidth(type) > 0 && type != DATA_TYPE_C128 &&
         !(IsInteger(type) && BitWidth(type) < 8);
}

}  // namespace loadstone::safetensors

#endif  // LOADSTONE_CORE_FORMATS_SAFETENSORS_LAYOUT_H_
