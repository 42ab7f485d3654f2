#ifndef LOADSTONE_CORE_TENSOR_WORKING_TYPE_H_
#define LOADSTONE_CORE_TENSOR_WORKING_TYPE_H_

#include <cstddef>
#include <cstring>
#include <type_traits>

#include "absl/status/status.h"
#include "core/tensor/conversion.h"
#include "core/tensor/data_type.h"

namespace loadstone {

// The type in which arithmetic on floats of `dtype` is done.
inline DataType WorkingType(DataType dtype) {
  return dtype == DATA_TYPE_F64 ? DATA_TYPE_F64 : DATA_TYPE_F32;
}

template <typename T>
inline constexpr DataType kWorkingTypeOf =
    std::is_same_v<T, double> ? DATA_TYPE_F64 : DATA_TYPE_F32;

// Writes `values`, which are floats or doubles, to `out` as `dtype`.
template <typename T>
absl::Status StoreRounded(const T* values, size_t count, DataType dtype,
                          char* out) {
  if (dtype != kWorkingTypeOf<T>) {
    return Convert({{Conversion::Kind::kCast, kWorkingTypeOf<T>, dtype}},
                   reinterpret_cast<const char*>(values), out, count);
  }
  std::memcpy(out, values, count * sizeof(T));
  return absl::OkStatus();
}

}  // namespace loadstone

#endif  // LOADSTONE_CORE_TENSOR_WORKING_TYPE_H_
