#include "server/grpc/request_items.h"

#include <cstdint>

#include "core/base/limits.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/wire_format_lite.h"
#include "grpcpp/support/proto_buffer_reader.h"

namespace loadstone {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;

constexpr Limit kRequestItems = {"max-request-items", 2'000'000};
// Packed numbers of this many bytes take at most the memory of one item.
constexpr int kPackedBytesPerItem = 8;

// Returns false once there is no use in going on. `type` is null in a group.
bool CountItems(CodedInputStream& input,
                const google::protobuf::Descriptor* type, uint64_t& count) {
  while (const uint32_t tag = input.ReadTag()) {
    const FieldDescriptor* field =
        type == nullptr
            ? nullptr
            : type->FindFieldByNumber(WireFormatLite::GetTagFieldNumber(tag));
    const WireFormatLite::WireType wire = WireFormatLite::GetTagWireType(tag);
    if (wire == WireFormatLite::WIRETYPE_END_GROUP) return type == nullptr;
    // The parser keeps a list of the fields that it does not expect.
    const bool expected =
        field != nullptr &&
        wire == WireFormatLite::WireTypeForFieldType(
                    static_cast<WireFormatLite::FieldType>(field->type()));
    if (!expected || field->is_repeated()) ++count;
    if (count > kRequestItems.value) return false;

    if (wire == WireFormatLite::WIRETYPE_START_GROUP) {
      if (!input.IncrementRecursionDepth() ||
          !CountItems(input, nullptr, count)) {
        return false;
      }
      input.DecrementRecursionDepth();
    } else if (expected && field->message_type() != nullptr) {
      if (!input.IncrementRecursionDepth()) return false;
      const CodedInputStream::Limit outer = input.ReadLengthAndPushLimit();
      if (!CountItems(input, field->message_type(), count)) return false;
      input.DecrementRecursionDepthAndPopLimit(outer);
    } else {
      const int start = input.CurrentPosition();
      if (!WireFormatLite::SkipField(&input, tag)) return false;
      if (field != nullptr && field->is_packable())
        count += (input.CurrentPosition() - start) / kPackedBytesPerItem;
    }
  }
  return true;
}

}  // namespace

absl::Status CheckRequestItems(grpc::ByteBuffer& request,
                               const google::protobuf::Descriptor& type) {
  if (request.Length() <= kRequestItems.value) return absl::OkStatus();
  grpc::ProtoBufferReader bytes(&request);
  CodedInputStream input(&bytes);
  uint64_t count = 0;
  CountItems(input, &type, count);
  return kRequestItems.Check(count, "the request's count of list items so far");
}

}  // namespace loadstone
