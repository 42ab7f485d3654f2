#ifndef LOADSTONE_CORE_FORMATS_ONNX_READ_TYPE_READER_H_
#define LOADSTONE_CORE_FORMATS_ONNX_READ_TYPE_READER_H_

#include <string>

#include "core/formats/onnx/wire/wire_reader.h"
#include "core/graph/ir/type.h"

namespace loadstone::onnx {

struct ValueInfo {
  std::string name;
  graph::Type type;
};

// A TypeProto. Kinds and element types that we do not know are left unknown.
graph::Type ReadType(WireReader& wire, const Field& field);

ValueInfo ReadValueInfo(WireReader& wire, const Field& field);

}  // namespace loadstone::onnx

#endif  // LOADSTONE_CORE_FORMATS_ONNX_READ_TYPE_READER_H_
