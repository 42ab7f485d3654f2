#ifndef LOADSTONE_CORE_FORMATS_ONNX_WRITE_WRITER_H_
#define LOADSTONE_CORE_FORMATS_ONNX_WRITE_WRITER_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/context.h"
#include "core/graph/passes/normalize.h"
#include "core/tensor/output_file.h"

namespace loadstone::onnx {

// Protobuf parses no more than 2 GiB, and some of its readers a little less.
inline constexpr uint64_t kMaxModelBytes = 2 * kGiB - kMiB;

// The graph as standard ONNX, with the file's names for its inputs and outputs
// and a type on every value that has one. The first file is `file_name`. If
// that would pass `max_bytes`, the weights follow in `file_name` + ".data".
//
// EXPORT_UNSUPPORTED: no one opset suits all nodes.
absl::StatusOr<std::vector<OutputFile>> WriteModel(
    const graph::NormalizedModel& normalized, const std::string& file_name,
    const Context& context, uint64_t max_bytes = kMaxModelBytes);

// What someone who runs the export in the original's place should know.
std::vector<std::string> ExportWarnings(
    const graph::NormalizedModel& normalized);

}  // namespace loadstone::onnx

#endif  // LOADSTONE_CORE_FORMATS_ONNX_WRITE_WRITER_H_
