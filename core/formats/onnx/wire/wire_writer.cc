#include "core/formats/onnx/wire/wire_writer.h"

#include <utility>

namespace loadstone::onnx {

Message& Message::AddInt(int number, int64_t value) {
  AddTag(number, WireType::kVarint);
  AddVarint(static_cast<uint64_t>(value));
  return *this;
}

Message& Message::AddFloat(int number, float value) {
  AddTag(number, WireType::kFixed32);
  bytes_.append(reinterpret_cast<const char*>(&value), sizeof(value));
  return *this;
}

Message& Message::AddString(int number, absl::string_view value) {
  AddTag(number, WireType::kBytes);
  AddVarint(value.size());
  bytes_.append(value.data(), value.size());
  return *this;
}

Message& Message::AddMessage(int number, const Message& message) {
  AddTag(number, WireType::kBytes);
  AddVarint(message.size());
  return Append(message);
}

Message& Message::AddTensor(int number, std::string name, LazyTensor tensor) {
  AddTag(number, WireType::kBytes);
  AddVarint(tensor.size_bytes());
  tensor_bytes_ += tensor.size_bytes();
  splices_.push_back({bytes_.size(), {std::move(name), std::move(tensor)}});
  return *this;
}

Message& Message::Append(const Message& message) {
  for (const Splice& splice : message.splices_) {
    splices_.push_back({bytes_.size() + splice.offset, splice.piece});
  }
  bytes_ += message.bytes_;
  tensor_bytes_ += message.tensor_bytes_;
  return *this;
}

OutputFile Message::ToFile(std::string path) const {
  OutputFile file(std::move(path));
  uint64_t written = 0;
  for (const Splice& splice : splices_) {
    file.AppendBytes(bytes_.substr(written, splice.offset - written));
    file.AppendTensor(splice.piece.name, splice.piece.content);
    written = splice.offset;
  }
  file.AppendBytes(bytes_.substr(written));
  return file;
}

void Message::AddVarint(uint64_t value) {
  for (; value >= 0x80; value >>= 7) bytes_ += static_cast<char>(value | 0x80);
  bytes_ += static_cast<char>(value);
}

void Message::AddTag(int number, WireType type) {
  AddVarint(number << 3 | static_cast<int>(type));
}

}  // namespace loadstone::onnx
