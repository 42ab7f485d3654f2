#include "server/grpc/call.h"

#include <chrono>

#include "absl/time/clock.h"
#include "core/base/status.h"
#include "grpcpp/support/proto_buffer_reader.h"
#include "server/grpc/request_items.h"
#include "server/request/error_details.h"

namespace loadstone {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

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

}  // namespace

Call::Call(grpc::CallbackServerContext* rpc, const Limits& limits,
           absl::Duration stall_timeout)
    : rpc_(*rpc),
      context_(limits, [this] { return CheckCaller(); }),
      stall_timeout_(stall_timeout) {}

absl::Status Call::CheckCaller() const {
  if (!cancelled_) return absl::OkStatus();
  if (std::chrono::system_clock::now() >= rpc_.deadline()) {
    return Error(reason::kDeadlinePassed, "the call's deadline passed");
  }
  return Error(reason::kCallCancelled, "the call was cancelled");
}

absl::Status Call::AwaitClient(const bool& pending) {
  const absl::MutexLock lock(&mutex_);
  const auto settled = [&] { return !pending || evicted_; };
  waiting_since_ = absl::Now();
  mutex_.AwaitWithTimeout(absl::Condition(&settled), stall_timeout_);
  waiting_since_ = absl::InfiniteFuture();
  if (!pending && !evicted_) return CheckCaller();
  return Error(reason::kClientStalled,
               "the client stopped reading or sending (see the limit ",
               evicted_ ? "max-streams" : "stall-seconds",
               "); resume the call");
}

absl::StatusOr<bool> Call::Read(Message& message) {
  {
    const absl::MutexLock lock(&mutex_);
    reading_ = true;
  }
  StartRead(&incoming_);
  RETURN_IF_ERROR(AwaitClient(reading_));
  if (!read_ok_) {
    RETURN_IF_ERROR(ConfirmEnd());
    return false;
  }
  bytes_received_ += incoming_.Length();
  RETURN_IF_ERROR(CheckRequestItems(incoming_, *message.GetDescriptor()));
  bool parsed = false;
  {
    grpc::ProtoBufferReader bytes(&incoming_);
    parsed = message.ParseFromZeroCopyStream(&bytes);
  }
  incoming_.Clear();
  if (!parsed) {
    return Error(reason::kInvalidRequest, "the request is not a valid ",
                 message.GetTypeName(),
                 "; check its type, and that its strings are UTF-8");
  }
  RETURN_IF_ERROR(RefuseUnknownFields(message));
  return true;
}

// When gRPC refuses a message it cancels the call, but IsCancelled() may say so
// only after the read has ended. Sending the headers fails for certain.
absl::Status Call::ConfirmEnd() {
  {
    const absl::MutexLock lock(&mutex_);
    writing_ = true;
  }
  StartSendInitialMetadata();
  return Flush();
}

absl::Status Call::ReadRequest(Message& request) {
  ASSIGN_OR_RETURN(const bool arrived, Read(request));
  if (arrived) return absl::OkStatus();
  return Error(reason::kInvalidRequest, "the call has no message; send a ",
               request.GetTypeName());
}

void Call::OnReadDone(bool ok) {
  // A broken stream ends just as a finished one does.
  if (!ok && rpc_.IsCancelled()) cancelled_ = true;
  const absl::MutexLock lock(&mutex_);
  read_ok_ = ok;
  reading_ = false;
}

absl::Status Call::Write(grpc::ByteBuffer bytes) {
  RETURN_IF_ERROR(Flush());
  bytes_sent_ += bytes.Length();
  outgoing_.Swap(&bytes);
  {
    const absl::MutexLock lock(&mutex_);
    writing_ = true;
  }
  StartWrite(&outgoing_);
  return absl::OkStatus();
}

absl::Status Call::Write(const Message& message) {
  grpc::Slice slice(message.ByteSizeLong());
  message.SerializeWithCachedSizesToArray(const_cast<uint8_t*>(slice.begin()));
  return Write(grpc::ByteBuffer(&slice, 1));
}

void Call::OnWriteDone(bool ok) {
  if (!ok) cancelled_ = true;
  outgoing_.Clear();
  const absl::MutexLock lock(&mutex_);
  writing_ = false;
}

bool Call::AwaitWritable(absl::Duration patience) {
  const absl::MutexLock lock(&mutex_);
  const auto writable = [this] { return !writing_; };
  return mutex_.AwaitWithTimeout(absl::Condition(&writable), patience);
}

absl::Status Call::Flush() { return AwaitClient(writing_); }

void Call::End(const absl::Status& status) {
  // A status cannot overtake a message that the client does not take.
  if (!AwaitWritable(absl::ZeroDuration())) rpc_.TryCancel();
  Finish(ToRpcStatus(status));
}

absl::Duration Call::StalledFor() const {
  const absl::MutexLock lock(&mutex_);
  return absl::Now() - waiting_since_;
}

void Call::Evict() {
  const absl::MutexLock lock(&mutex_);
  evicted_ = true;
}

}  // namespace loadstone
