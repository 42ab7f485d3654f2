#ifndef LOADSTONE_CORE_FORMATS_ONNX_WRITE_VALUE_WRITER_H_
#define LOADSTONE_CORE_FORMATS_ONNX_WRITE_VALUE_WRITER_H_

#include <cstdint>
#include <string>
#include <utility>

#include "absl/strings/string_view.h"
#include "core/formats/onnx/wire/wire_writer.h"
#include "core/graph/ir/constant.h"
#include "core/graph/ir/type.h"
#include "core/tensor/output_file.h"

namespace loadstone::onnx {

// Runtimes refuse a type that lacks its element type.
bool IsWritable(const graph::Type& type);

// A TypeProto, a ValueInfoProto and a StringStringEntryProto.
Message WriteType(const graph::Type& type);
Message WriteValueInfo(absl::string_view name, const graph::Type& type);
Message WriteEntry(absl::string_view key, absl::string_view value);

// Writes TensorProto messages, moving the data of large ones to a second file.
class TensorWriter {
 public:
  // Tensors of `external_from` bytes or more go to the file at `data_path`.
  TensorWriter(std::string data_path, uint64_t external_from)
      : data_(std::move(data_path)), external_from_(external_from) {}

  Message Write(const std::string& name, const graph::Constant& constant);

  OutputFile& data() { return data_; }

 private:
  OutputFile data_;
  const uint64_t external_from_;
};

}  // namespace loadstone::onnx

#endif  // LOADSTONE_CORE_FORMATS_ONNX_WRITE_VALUE_WRITER_H_
