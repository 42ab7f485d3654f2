#include "server/grpc/message_parser.h"

#include <algorithm>
#include <string>
#include <tuple>
#include <vector>

#include "core/base/digest.h"
#include "core/base/status.h"
#include "google/protobuf/arena.h"
#include "google/protobuf/io/zero_copy_stream_impl.h"
#include "grpcpp/support/proto_buffer_reader.h"
#include "loadstone/v1/view.pb.h"
#include "server/grpc/decompress.h"

namespace loadstone {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// A smaller request takes too little memory to be worth measuring, and a
// smaller view too little to be worth sharing.
constexpr uint64_t kLeastMeasuredBytes = 4 * kKiB;
constexpr int kLeastSharedViewBytes = 64 * kKiB;

// A newer client may ask for something that changes the tensors, and to ignore
// it would be to send the wrong ones.
absl::Status RefuseUnknownFields(const Message& message) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  if (const auto& unknown = reflection.GetUnknownFields(message);
      !unknown.empty()) {
    return Error(reason::kInvalidRequest, "this server does not know field ",
                 unknown.field(0).number(), " of ", message.GetTypeName(),
                 "; upgrade the server or leave the field out");
  }
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  for (int index = 0; index < type.field_count(); ++index) {
    const FieldDescriptor* field = type.field(index);
    if (field->message_type() == nullptr || field->is_map()) continue;
    if (!field->is_repeated()) {
      if (!reflection.HasField(message, field)) continue;
      RETURN_IF_ERROR(
          RefuseUnknownFields(reflection.GetMessage(message, field)));
      continue;
    }
    for (int i = 0; i < reflection.FieldSize(message, field); ++i) {
      RETURN_IF_ERROR(RefuseUnknownFields(
          reflection.GetRepeatedMessage(message, field, i)));
    }
  }
  return absl::OkStatus();
}

// The bytes [begin, end) of a buffer.
struct RangeStream {
  RangeStream(grpc::ByteBuffer& bytes, int begin, int end)
      : reader(&bytes),
        limited(&reader, begin == end || (begin > 0 && !reader.Skip(begin))
                             ? 0
                             : end - begin) {}

  grpc::ProtoBufferReader reader;
  google::protobuf::io::LimitingInputStream limited;
};

absl::Status ParseKnownFields(google::protobuf::io::ZeroCopyInputStream& stream,
                              Message& message) {
  if (message.ParseFromZeroCopyStream(&stream))
    return RefuseUnknownFields(message);
  return Error(reason::kInvalidRequest, "the request is not a valid ",
               message.GetTypeName(),
               "; check its type, and that its strings are UTF-8");
}

std::string DigestOfRange(const grpc::ByteBuffer& bytes, size_t begin,
                          size_t end) {
  std::vector<grpc::Slice> slices;
  std::ignore = bytes.Dump(&slices);
  Sha256 hash;
  for (const grpc::Slice& slice : slices) {
    const size_t from = std::min(begin, slice.size());
    const size_t to = std::min(end, slice.size());
    hash.Update(
        {reinterpret_cast<const char*>(slice.begin()) + from, to - from});
    begin -= from;
    end -= to;
  }
  return hash.Hex();
}

}  // namespace

struct MessageParser::SharedView {
  MemoryCharge charge;
  google::protobuf::Arena arena;
  v1::View* view = google::protobuf::Arena::CreateMessage<v1::View>(&arena);
};

absl::Status MessageParser::Parse(grpc::ByteBuffer& bytes,
                                  const RequestScope& request, Message& message,
                                  Holdings& holdings) {
  // Holds the inflated bytes until they have been parsed.
  MemoryCharge inflated(memory_, request.caller().name, MemoryUse::kHeld);
  RETURN_IF_ERROR(Decompress(bytes, [&](uint64_t size) -> absl::Status {
    RETURN_IF_ERROR(max_bytes_.Check(size, "the inflated request's size"));
    return inflated.GrowTo(size, request.context());
  }));

  RequestSize size;
  if (bytes.Length() >= kLeastMeasuredBytes) {
    ASSIGN_OR_RETURN(size, MeasureRequest(bytes, *message.GetDescriptor()));
  }
  const int length = static_cast<int>(bytes.Length());
  // The part to leave to a shared copy, which may be empty.
  RequestSize::View shared = {length, length, length};
  if (size.view && size.view->end - size.view->begin >= kLeastSharedViewBytes &&
      message.GetArena() != nullptr) {
    shared = *size.view;
    ASSIGN_OR_RETURN(holdings.view, ShareView(bytes, shared, request));
  }

  if (holdings.charge.bytes() == 0) {
    // The shared view already counts among requests. If the rest did too, it
    // could wait for ever for that view to go.
    const MemoryUse use =
        holdings.view == nullptr ? MemoryUse::kRequest : MemoryUse::kHeld;
    holdings.charge = MemoryCharge(memory_, request.caller().name, use);
  }
  RETURN_IF_ERROR(memory_.CheckSize(size.parsed_bytes));
  RETURN_IF_ERROR(holdings.charge.GrowTo(
      size.parsed_bytes - shared.parsed_bytes, request.context()));
  RangeStream before(bytes, 0, shared.tag_begin);
  RangeStream after(bytes, shared.end, length);
  google::protobuf::io::ZeroCopyInputStream* parts[] = {&before.limited,
                                                        &after.limited};
  google::protobuf::io::ConcatenatingInputStream rest(parts, 2);
  RETURN_IF_ERROR(ParseKnownFields(rest, message));
  if (shared.begin < shared.end) {
    // A message on an arena never deletes its fields.
    message.GetReflection()->UnsafeArenaSetAllocatedMessage(
        &message, static_cast<const SharedView*>(holdings.view.get())->view,
        message.GetDescriptor()->FindFieldByName("view"));
  }
  return absl::OkStatus();
}

SingleFlight::Result MessageParser::ShareView(grpc::ByteBuffer& bytes,
                                              const RequestSize::View& place,
                                              const RequestScope& request) {
  const std::string digest = DigestOfRange(bytes, place.begin, place.end);
  return flights_.Run(
      digest, request.context(),
      [&](const Context& shared) -> SingleFlight::Result {
        {
          const absl::MutexLock lock(&mutex_);
          absl::erase_if(
              views_, [](const auto& item) { return item.second.expired(); });
          if (auto found = views_[digest].lock()) return found;
        }
        const auto made = std::make_shared<SharedView>();
        made->charge =
            MemoryCharge(memory_, request.caller().name, MemoryUse::kRequest);
        RETURN_IF_ERROR(made->charge.GrowTo(place.parsed_bytes, shared));
        RangeStream range(bytes, place.begin, place.end);
        RETURN_IF_ERROR(ParseKnownFields(range.limited, *made->view));
        const absl::MutexLock lock(&mutex_);
        views_[digest] = made;
        return std::shared_ptr<const void>(made);
      });
}

}  // namespace loadstone
