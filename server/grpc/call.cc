#include "server/grpc/call.h"

#include "core/base/status.h"
#include "grpcpp/support/proto_buffer_reader.h"
#include "server/grpc/request_items.h"
#include "server/request/error_details.h"

namespace loadstone {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

constexpr char kRequestIdHeader[] = "x-request-id";

grpc::Status ToRpcStatus(const absl::Status& status) {
  if (status.ok()) return grpc::Status::OK;
  const google::rpc::Status details = ErrorDetails(status);
  return {static_cast<grpc::StatusCode>(status.code()), details.message(),
          details.SerializeAsString()};
}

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

Call::Call(grpc::CallbackServerContext* rpc, const Operation& operation,
           const RequestGate::Options& options)
    : rpc_(*rpc),
      stall_timeout_(options.stall_timeout),
      scope_(operation, options.limits,
             {.request_id = Header(kRequestIdHeader),
              .peer = rpc->peer(),
              .deadline = absl::FromChrono(rpc->deadline()),
              .wake = [this] {
                const absl::MutexLock lock(&mutex_);
                evicted_ = true;
              }}) {
  rpc->AddTrailingMetadata(kRequestIdHeader, scope_.request_id());
}

absl::string_view Call::Header(const char* name) const {
  const auto found = rpc_.client_metadata().find(name);
  if (found == rpc_.client_metadata().end()) return {};
  return {found->second.data(), found->second.size()};
}

absl::Status Call::AwaitClient(const bool& pending) {
  const absl::MutexLock lock(&mutex_);
  const auto settled = [&] { return !pending || evicted_; };
  scope_.BeginClientWait();
  mutex_.AwaitWithTimeout(absl::Condition(&settled), stall_timeout_);
  scope_.EndClientWait();
  return pending || evicted_ ? scope_.StalledError() : context().Check();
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
  scope_.CountReceived(incoming_.Length());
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
  if (!ok && rpc_.IsCancelled()) scope_.Cancel();
  const absl::MutexLock lock(&mutex_);
  read_ok_ = ok;
  reading_ = false;
}

absl::Status Call::Write(grpc::ByteBuffer bytes) {
  RETURN_IF_ERROR(Flush());
  scope_.CountSent(bytes.Length());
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
  if (!ok) scope_.Cancel();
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
  // The status is sent after the last message, so it would never reach a client
  // that has stopped reading. Reset the stream instead.
  if (!AwaitWritable(absl::ZeroDuration())) rpc_.TryCancel();
  Finish(ToRpcStatus(status));
}

}  // namespace loadstone
