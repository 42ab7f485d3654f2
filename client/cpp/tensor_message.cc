#include "client/cpp/tensor_message.h"

#include <algorithm>
#include <cstring>

#include "client/cpp/errors.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/wire_format_lite.h"
#include "grpcpp/support/proto_buffer_reader.h"
#include "loadstone/v1/model_service.pb.h"

namespace loadstone::client {
namespace {

using ::google::protobuf::io::CodedInputStream;
using Wire = ::google::protobuf::internal::WireFormatLite;
using Response = v1::ReadTensorsResponse;

constexpr uint32_t Tag(int field,
                       Wire::WireType type = Wire::WIRETYPE_LENGTH_DELIMITED) {
  return Wire::MakeTag(field, type);
}

// Reads a length that stays within the enclosing message.
bool ReadSize(CodedInputStream& input, int& size) {
  return input.ReadVarintSizeAsInt(&size) && size <= input.BytesUntilLimit();
}

bool ReadText(CodedInputStream& input, std::string& text) {
  int size = 0;
  return ReadSize(input, size) && input.ReadString(&text, size);
}

bool ReadChunkField(CodedInputStream& input, TensorMessage::Chunk& chunk) {
  switch (const uint32_t tag = input.ReadTag()) {
    case Tag(v1::TensorChunk::kNameFieldNumber):
      return ReadText(input, chunk.name);
    case Tag(v1::TensorChunk::kOffsetFieldNumber, Wire::WIRETYPE_VARINT):
      return input.ReadVarint64(&chunk.offset);
    case Tag(v1::TensorChunk::kCrc32CFieldNumber, Wire::WIRETYPE_FIXED32):
      return input.ReadLittleEndian32(&chunk.crc32c.emplace());
    case Tag(v1::TensorChunk::kDataFieldNumber): {
      int size = 0;
      if (!ReadSize(input, size)) return false;
      chunk.position = input.CurrentPosition();
      chunk.size = size;
      return input.Skip(size);
    }
    default:
      return Wire::SkipField(&input, tag);
  }
}

bool ReadChunk(CodedInputStream& input, TensorMessage::Chunk& chunk) {
  int size = 0;
  if (!ReadSize(input, size)) return false;
  const CodedInputStream::Limit outer = input.PushLimit(size);
  while (input.BytesUntilLimit() > 0) {
    if (!ReadChunkField(input, chunk)) return false;
  }
  input.PopLimit(outer);
  return true;
}

}  // namespace

absl::StatusOr<TensorMessage> TensorMessage::Parse(grpc::ByteBuffer& bytes) {
  TensorMessage message;
  bool valid = bytes.Dump(&message.slices_).ok();
  grpc::ProtoBufferReader reader(&bytes);
  CodedInputStream input(&reader);
  input.PushLimit(static_cast<int>(bytes.Length()));
  while (valid && input.BytesUntilLimit() > 0) {
    switch (const uint32_t tag = input.ReadTag()) {
      case Tag(Response::kChunksFieldNumber):
        valid = ReadChunk(input, message.chunks_.emplace_back());
        break;
      case Tag(Response::kFingerprintFieldNumber):
        valid = ReadText(input, message.fingerprint_);
        break;
      default:
        valid = Wire::SkipField(&input, tag);
    }
  }
  if (!valid) return BadAnswer("it is no ReadTensorsResponse");
  return message;
}

void TensorMessage::CopyData(const Chunk& chunk, char* destination) {
  for (size_t copied = 0; copied < chunk.size;) {
    const grpc::Slice& slice = slices_[slice_];
    const size_t start = chunk.position + copied - slice_position_;
    if (start >= slice.size()) {
      slice_position_ += slice.size();
      ++slice_;
      continue;
    }
    const size_t count = std::min(slice.size() - start, chunk.size - copied);
    std::memcpy(destination + copied, slice.begin() + start, count);
    copied += count;
  }
}

}  // namespace loadstone::client
