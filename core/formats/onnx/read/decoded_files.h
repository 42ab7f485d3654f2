#ifndef LOADSTONE_CORE_FORMATS_ONNX_READ_DECODED_FILES_H_
#define LOADSTONE_CORE_FORMATS_ONNX_READ_DECODED_FILES_H_

// Payloads that are not stored as plain bytes, presented as files that are.
// They decode on demand, so memory does not grow with a tensor's size.

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/context.h"
#include "core/formats/onnx/wire/wire_reader.h"
#include "core/io/byte_file.h"

namespace loadstone::onnx {

// The low `width` bytes of each of the varints packed in `extent` of `file`.
// Reads them once, to count and index them.
absl::StatusOr<FilePtr> DecodeVarints(FilePtr file, Extent extent, int width,
                                      const Context& context);

// `size` bytes of zeros, but for element `positions[i]`, which is element i of
// `values`. Elements take `width` bytes; positions ascend and are in range.
FilePtr ScatterOverZeros(const ByteFile& origin, uint64_t size, int width,
                         std::vector<int64_t> positions, std::string values);

}  // namespace loadstone::onnx

#endif  // LOADSTONE_CORE_FORMATS_ONNX_READ_DECODED_FILES_H_
