#include "server/grpc/call.h"

#include "absl/cleanup/cleanup.h"
#include "core/base/status.h"
#include "server/request/error_details.h"

namespace loadstone {
namespace {

using google::protobuf::Message;

constexpr char kRequestIdHeader[] = "x-request-id";

}  // namespace

grpc::Status ToRpcStatus(const absl::Status& status) {
  if (status.ok()) return grpc::Status::OK;
  const google::rpc::Status details = ErrorDetails(status);
  return {static_cast<grpc::StatusCode>(status.code()), details.message(),
          details.SerializeAsString()};
}

Call::Call(grpc::CallbackServerContext* rpc, const Operation& operation,
           const RequestGate::Options& options, MessageParser& parser)
    : rpc_(*rpc),
      stall_timeout_(options.stall_timeout),
      scope_(operation, options.limits,
             {.request_id = Header(kRequestIdHeader),
              .peer = rpc->peer(),
              .deadline = absl::FromChrono(rpc->deadline()),
              .wake =
                  [this] {
                    const absl::MutexLock lock(&mutex_);
                    evicted_ = true;
                  }}),
      parser_(parser) {
  rpc->AddTrailingMetadata(kRequestIdHeader, scope_.request_id());
}

absl::string_view Call::Header(const char* name) const {
  const auto found = rpc_.client_metadata().find(name);
  if (found == rpc_.client_metadata().end()) return {};
  return {found->second.data(), found->second.size()};
}

absl::Status Call::AwaitClient(const bool& pending) {
  // gRPC buffers a message whole before it shows its size, so no budget can be
  // asked first. If such buffers fill the memory, their calls give up.
  constexpr absl::Duration kArrivalCheckInterval = absl::Milliseconds(10);
  const bool receives = &pending == &reading_;
  const auto settled = [&] { return !pending || evicted_; };
  scope_.BeginClientWait();
  const absl::Cleanup end = [this] { scope_.EndClientWait(); };
  while (true) {
    {
      const absl::MutexLock lock(&mutex_);
      if (mutex_.AwaitWithTimeout(
              absl::Condition(&settled),
              receives ? kArrivalCheckInterval : stall_timeout_))
        break;
    }
    if (!receives || scope_.StalledFor() >= stall_timeout_)
      return scope_.StalledError();
    if (parser_.memory().IsOverrun()) {
      return Error(reason::kOverloaded,
                   "arriving requests fill the limit memory-bytes of ",
                   parser_.memory().limit_bytes(),
                   "; try again shortly, or use another replica");
    }
  }
  return context().Check();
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
  const absl::Status parsed =
      parser_.Parse(incoming_, scope_, message, holdings_);
  incoming_.Clear();
  RETURN_IF_ERROR(parsed);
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
  holdings_ = {};
  // The status is sent after the last message, so it would never reach a client
  // that has stopped reading. Reset the stream instead. The client of a call
  // that made way for another is still reading, and is given a moment.
  const bool made_way =
      scope_.evicted() && HasReason(status, reason::kOverloaded);
  if (!AwaitWritable(absl::Seconds(made_way ? 1 : 0))) rpc_.TryCancel();
  Finish(ToRpcStatus(status));
}

}  // namespace loadstone
