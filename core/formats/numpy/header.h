#ifndef LOADSTONE_CORE_FORMATS_NUMPY_HEADER_H_
#define LOADSTONE_CORE_FORMATS_NUMPY_HEADER_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/limits.h"
#include "core/formats/numpy/array.h"

namespace loadstone::numpy {

// What a .npy file says about its array.
struct Header {
  // Such as "f4" or "U8", and "V" for records with fields.
  std::string type_code;
  // Its `dtype` is unspecified unless the elements can be served.
  Layout layout;
  uint64_t data_offset = 0;

  // Whether the data is a pickle of the whole array.
  bool holds_objects() const { return type_code.starts_with('O'); }
};

// Both take a file's first 4 KiB, in which any header of numbers ends.
bool LooksLikeNpy(absl::string_view head);
absl::StatusOr<Header> ParseHeader(absl::string_view head, uint64_t file_size,
                                   const Limits& limits);

}  // namespace loadstone::numpy

#endif  // LOADSTONE_CORE_FORMATS_NUMPY_HEADER_H_
