#ifndef LOADSTONE_CORE_BASE_ARITHMETIC_H_
#define LOADSTONE_CORE_BASE_ARITHMETIC_H_

#include <cstdint>
#include <optional>
#include <type_traits>

namespace loadstone {

// The sum or product, or nothing if T cannot hold it.
template <typename T>
std::optional<T> CheckedAdd(T a, std::type_identity_t<T> b) {
  T sum;
  if (__builtin_add_overflow(a, b, &sum)) return std::nullopt;
  return sum;
}

template <typename T>
std::optional<T> CheckedMultiply(T a, std::type_identity_t<T> b) {
  T product;
  if (__builtin_mul_overflow(a, b, &product)) return std::nullopt;
  return product;
}

// Whether [offset, offset + length) lies within [0, size). Cannot overflow.
constexpr bool RangeFits(uint64_t offset, uint64_t length, uint64_t size) {
  return offset <= size && length <= size - offset;
}

constexpr uint64_t CeilDivide(uint64_t value, uint64_t divisor) {
  return value / divisor + (value % divisor != 0 ? 1 : 0);
}

constexpr uint64_t RoundUp(uint64_t value, uint64_t multiple) {
  return CeilDivide(value, multiple) * multiple;
}

}  // namespace loadstone

#endif  // LOADSTONE_CORE_BASE_ARITHMETIC_H_
