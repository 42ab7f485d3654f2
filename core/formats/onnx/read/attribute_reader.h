#ifndef LOADSTONE_CORE_FORMATS_ONNX_READ_ATTRIBUTE_READER_H_
#define LOADSTONE_CORE_FORMATS_ONNX_READ_ATTRIBUTE_READER_H_

#include "absl/functional/function_ref.h"
#include "core/formats/onnx/read/tensor_reader.h"
#include "core/formats/onnx/wire/wire_reader.h"
#include "core/graph/ir/ir.h"

namespace loadstone::onnx {

// Reads an AttributeProto. Sparse tensors become dense ones. `add_graph` gives
// the id under which a GraphProto will be read.
graph::Attribute ReadAttribute(
    WireReader& wire, TensorReader& tensors, const Field& field,
    absl::FunctionRef<graph::GraphId(Extent)> add_graph);

}  // namespace loadstone::onnx

#endif  // LOADSTONE_CORE_FORMATS_ONNX_READ_ATTRIBUTE_READER_H_
