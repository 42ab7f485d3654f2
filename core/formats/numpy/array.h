#ifndef LOADSTONE_CORE_FORMATS_NUMPY_ARRAY_H_
#define LOADSTONE_CORE_FORMATS_NUMPY_ARRAY_H_

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/io/byte_file.h"
#include "core/tensor/lazy_tensor.h"

// What NumPy's own files and its pickles have in common.
namespace loadstone::numpy {

// The type for a code such as "f4", which has no mark of byte order, or for a
// class such as "ml_dtypes.bfloat16".
std::optional<DataType> FindType(absl::string_view code);

// Whether the code is that of strings, dates or durations, which are values and
// never weights.
bool IsTextOrTime(absl::string_view code);

// How an array's elements lie in a file.
struct Layout {
  DataType dtype = DATA_TYPE_UNSPECIFIED;
  Shape shape;
  bool big_endian = false;
  bool column_major = false;
};

absl::StatusOr<LazyTensor> MakeArray(FilePtr file, uint64_t offset,
                                     Layout layout);

}  // namespace loadstone::numpy

#endif  // LOADSTONE_CORE_FORMATS_NUMPY_ARRAY_H_
