#ifndef LOADSTONE_CORE_FORMATS_ONNX_READ_READER_H_
#define LOADSTONE_CORE_FORMATS_ONNX_READ_READER_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/context.h"
#include "core/graph/passes/normalize.h"
#include "core/io/byte_file.h"
#include "core/io/folder.h"
#include "core/tensor/named_tensor.h"

namespace loadstone::onnx {

// Whether a file that starts with `head` is likely an ONNX model. The format
// has no signature, so ask about the others first.
bool LooksLikeOnnx(absl::string_view head);

// Reads the structure of `file`, which lies at `path` in `folder`, and proves
// the extents of its weights, which stay where they are. External data is
// opened through `folder`, which is not kept.
//
// NOT_A_MODEL: it is not ONNX.
absl::StatusOr<graph::SourceModel> ReadModel(const Folder& folder,
                                             const std::string& path,
                                             FilePtr file,
                                             const Context& context);

// The initializers of all its graphs, by their stored names.
absl::StatusOr<Checkpoint> ReadWeights(const Folder& folder,
                                       const std::string& path, FilePtr file,
                                       const Context& context);

}  // namespace loadstone::onnx

#endif  // LOADSTONE_CORE_FORMATS_ONNX_READ_READER_H_
