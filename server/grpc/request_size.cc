#include "server/grpc/request_size.h"

#include <cstdint>

#include "core/base/limits.h"
#include "core/base/status.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/wire_format_lite.h"
#include "grpcpp/support/proto_buffer_reader.h"
#include "loadstone/v1/view.pb.h"

namespace loadstone {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;

constexpr Limit kRequestItems = {"max-request-items", 2'000'000};
// No name, path or pattern is longer, and splitting one multiplies its size.
constexpr Limit kRequestTextBytes = {"max-request-text-bytes", kMiB};
// What a parsed message or string takes besides its content.
constexpr uint64_t kBytesPerObject = 96;
// Packed numbers of this many bytes take at most the memory of one item.
constexpr int kPackedBytesPerItem = 8;

class RequestScanner {
 public:
  explicit RequestScanner(grpc::ByteBuffer& request)
      : bytes_(&request), input_(&bytes_) {}

  absl::StatusOr<RequestSize> Run(const google::protobuf::Descriptor& type) {
    Scan(&type, /*top=*/true);
    RETURN_IF_ERROR(status_);
    RETURN_IF_ERROR(kRequestItems.Check(
        items_, "the request's count of list items so far"));
    if (views_ != 1) size_.view.reset();
    size_.parsed_bytes = ParsedBytes();
    return size_;
  }

 private:
  uint64_t ParsedBytes() const {
    return input_.CurrentPosition() + objects_ * kBytesPerObject;
  }

  // Returns false once there is no use in going on. `type` is null in a group.
  bool Scan(const google::protobuf::Descriptor* type, bool top) {
    while (true) {
      const int tag_begin = input_.CurrentPosition();
      const uint32_t tag = input_.ReadTag();
      if (tag == 0) return true;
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
      const bool is_item = !expected || field->is_repeated();
      items_ += is_item;
      objects_ += is_item || wire == WireFormatLite::WIRETYPE_LENGTH_DELIMITED;
      if (items_ > kRequestItems.value) return false;

      if (wire == WireFormatLite::WIRETYPE_START_GROUP) {
        if (!input_.IncrementRecursionDepth() || !Scan(nullptr, false))
          return false;
        input_.DecrementRecursionDepth();
      } else if (expected && field->message_type() != nullptr) {
        RequestSize::View place = {.tag_begin = tag_begin};
        if (!ScanMessage(*field->message_type(), place)) return false;
        if (top && field->name() == "view" &&
            field->message_type() == v1::View::descriptor()) {
          ++views_;
          size_.view = place;
        }
      } else if (!SkipValue(tag, field)) {
        return false;
      }
    }
  }

  bool ScanMessage(const google::protobuf::Descriptor& type,
                   RequestSize::View& place) {
    if (!input_.IncrementRecursionDepth()) return false;
    const CodedInputStream::Limit outer = input_.ReadLengthAndPushLimit();
    place.begin = input_.CurrentPosition();
    const uint64_t before = ParsedBytes();
    if (!Scan(&type, false) || input_.BytesUntilLimit() != 0) return false;
    input_.DecrementRecursionDepthAndPopLimit(outer);
    place.end = input_.CurrentPosition();
    place.parsed_bytes = ParsedBytes() - before;
    return true;
  }

  bool SkipValue(uint32_t tag, const FieldDescriptor* field) {
    const int start = input_.CurrentPosition();
    if (!WireFormatLite::SkipField(&input_, tag)) return false;
    if (field == nullptr) return true;
    const uint64_t length = input_.CurrentPosition() - start;
    if (field->is_packable()) {
      items_ += length / kPackedBytesPerItem;
      objects_ += length / kPackedBytesPerItem;
    }
    if (field->type() == FieldDescriptor::TYPE_STRING &&
        length > kRequestTextBytes.value) {
      status_ = kRequestTextBytes.Exceeded(
          length, absl::StrCat("the length of ", field->full_name()));
    }
    return status_.ok();
  }

  grpc::ProtoBufferReader bytes_;
  CodedInputStream input_;
  RequestSize size_;
  absl::Status status_;
  uint64_t items_ = 0;
  uint64_t objects_ = 0;
  int views_ = 0;
};

}  // namespace

absl::StatusOr<RequestSize> MeasureRequest(
    grpc::ByteBuffer& request, const google::protobuf::Descriptor& type) {
  return RequestScanner(request).Run(type);
}

}  // namespace loadstone
