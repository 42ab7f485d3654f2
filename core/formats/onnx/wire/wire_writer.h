#ifndef LOADSTONE_CORE_FORMATS_ONNX_WIRE_WIRE_WRITER_H_
#define LOADSTONE_CORE_FORMATS_ONNX_WIRE_WIRE_WRITER_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "core/formats/onnx/wire/fields.h"
#include "core/tensor/lazy_tensor.h"
#include "core/tensor/output_file.h"

namespace loadstone::onnx {

// A protobuf message under construction, in which tensors stay lazy.
class Message {
 public:
  Message& AddInt(int number, int64_t value);
  Message& AddFloat(int number, float value);
  Message& AddString(int number, absl::string_view value);
  Message& AddMessage(int number, const Message& message);
  // A bytes field. `name` is for errors met while the file is produced.
  Message& AddTensor(int number, std::string name, LazyTensor tensor);
  // Adds all the fields of `message`.
  Message& Append(const Message& message);

  uint64_t size() const { return bytes_.size() + tensor_bytes_; }
  OutputFile ToFile(std::string path) const;

 private:
  // A tensor that belongs before bytes_[offset].
  struct Splice {
    uint64_t offset;
    OutputFile::Piece piece;
  };

  void AddVarint(uint64_t value);
  void AddTag(int number, WireType type);

  std::string bytes_;
  std::vector<Splice> splices_;
  uint64_t tensor_bytes_ = 0;
};

}  // namespace loadstone::onnx

#endif  // LOADSTONE_CORE_FORMATS_ONNX_WIRE_WIRE_WRITER_H_
