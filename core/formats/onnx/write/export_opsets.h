#ifndef LOADSTONE_CORE_FORMATS_ONNX_WRITE_EXPORT_OPSETS_H_
#define LOADSTONE_CORE_FORMATS_ONNX_WRITE_EXPORT_OPSETS_H_

#include <cstdint>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "core/graph/ir/ir.h"
#include "core/graph/ir/schema.h"

namespace loadstone::onnx {

// The versions that an export declares. Runtimes lag behind the standard, so
// the standard domain's is the file's own, raised only as far as the upgraded
// spelling of its nodes needs, and the newest only if an operator needs that.
//
// EXPORT_UNSUPPORTED: one node needs a later opset than another can have.
absl::StatusOr<std::map<std::string, int>> ChooseOpsets(
    const graph::Model& model);

// The first IR version that has `opset` and the model's other features.
int64_t ChooseIrVersion(const graph::Model& model, int opset);

// Whether to omit an attribute of a current node when writing it under
// `schema`, because its absence means the same.
bool IsLeftOut(const graph::Node& node, const graph::Attribute& attribute,
               const graph::Schema& schema);

}  // namespace loadstone::onnx

#endif  // LOADSTONE_CORE_FORMATS_ONNX_WRITE_EXPORT_OPSETS_H_
