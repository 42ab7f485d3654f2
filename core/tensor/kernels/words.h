#ifndef LOADSTONE_CORE_TENSOR_KERNELS_WORDS_H_
#define LOADSTONE_CORE_TENSOR_KERNELS_WORDS_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace loadstone::kernels {

static_assert(std::endian::native == std::endian::little);

// Element `index` of an array that need not be aligned.
template <typename T>
T LoadAt(const char* bytes, size_t index) {
  T value;
  std::memcpy(&value, bytes + index * sizeof(T), sizeof(T));
  return value;
}

template <typename T>
void StoreAt(char* bytes, size_t index, T value) {
  std::memcpy(bytes + index * sizeof(T), &value, sizeof(T));
}

// Calls `visit` with a zero of the unsigned type that takes `width` bytes: 1,
// 2, 4 or 8.
template <typename Visit>
void WithWord(size_t width, Visit visit) {
  if (width == 1) {
    visit(uint8_t{0});
  } else if (width == 2) {
    visit(uint16_t{0});
  } else if (width == 4) {
    visit(uint32_t{0});
  } else {
    visit(uint64_t{0});
  }
}

}  // namespace loadstone::kernels

#endif  // LOADSTONE_CORE_TENSOR_KERNELS_WORDS_H_
