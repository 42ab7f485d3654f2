#ifndef LOADSTONE_CORE_FORMATS_COMMON_DATA_SECTION_H_
#define LOADSTONE_CORE_FORMATS_COMMON_DATA_SECTION_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/io/byte_file.h"
#include "core/tensor/named_tensor.h"

namespace loadstone {

// What a header says of a tensor that lies packed in the data after it.
struct TensorRecord {
  std::string name;
  // Unspecified if the tensor cannot be served; `unsupported_reason` says why.
  DataType dtype = DATA_TYPE_UNSPECIFIED;
  std::string unsupported_reason;
  // If set, the stored elements stand for elements of this type.
  std::optional<DataType> served_dtype;
  Shape shape;
  // From the start of the data.
  uint64_t begin = 0;
  uint64_t end = 0;
  std::optional<uint64_t> parameter_id;
};

struct DataExtent {
  // Where the last tensor ends.
  uint64_t size = 0;
  // Less than `size` if there are gaps.
  uint64_t used_bytes = 0;
};

// Checks that each record's size suits its type and shape, and that no two
// overlap.
absl::StatusOr<DataExtent> MeasureData(absl::Span<const TensorRecord> records);

// The tensors of measured records, whose data starts at `data_offset`.
absl::StatusOr<std::vector<NamedTensor>> MakeTensors(
    std::vector<TensorRecord> records, const FilePtr& file,
    uint64_t data_offset);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_FORMATS_COMMON_DATA_SECTION_H_
