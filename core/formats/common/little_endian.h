#ifndef LOADSTONE_CORE_FORMATS_COMMON_LITTLE_ENDIAN_H_
#define LOADSTONE_CORE_FORMATS_COMMON_LITTLE_ENDIAN_H_

#include <bit>
#include <cstddef>
#include <cstring>
#include <string>

#include "absl/strings/string_view.h"

namespace loadstone {

static_assert(std::endian::native == std::endian::little);

// The number at `offset`, which the caller has checked to lie within `bytes`.
template <typename T>
T LoadLittleEndian(absl::string_view bytes, size_t offset = 0) {
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof(T));
  return value;
}

template <typename T>
std::string LittleEndianBytes(T value) {
  return std::string(reinterpret_cast<const char*>(&value), sizeof(T));
}

}  // namespace loadstone

#endif  // LOADSTONE_CORE_FORMATS_COMMON_LITTLE_ENDIAN_H_
