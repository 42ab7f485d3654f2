#include "client/cpp/call.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "client/cpp/errors.h"
#include "core/base/status.h"
#include "grpcpp/support/proto_buffer_reader.h"

namespace loadstone::client {
namespace {

grpc::ByteBuffer Serialize(const google::protobuf::Message& message) {
  const grpc::Slice bytes(message.SerializeAsString());
  return grpc::ByteBuffer(&bytes, 1);
}

}  // namespace

Call::Call(Attempt& attempt, absl::string_view method)
    : attempt_(attempt),
      on_stop_(attempt.options.stop, [this] { context_.TryCancel(); }) {
  if (attempt.options.deadline != absl::InfiniteFuture()) {
    context_.set_deadline(absl::ToChronoTime(attempt.options.deadline));
  }
  if (!attempt.token.empty()) {
    context_.AddMetadata("authorization", "Bearer " + attempt.token);
  }
  // gRPC keeps a reference to the method's name until the call starts.
  const std::string path = absl::StrCat("/loadstone.v1.ModelService/", method);
  stream_ =
      grpc::GenericStub(attempt.channel).PrepareCall(&context_, path, &queue_);
  stream_->StartCall(this);
  Await();
}

Call::~Call() {
  if (!finished_) {
    context_.TryCancel();
    Finish().IgnoreError();
  }
  queue_.Shutdown();
  Await();
}

bool Call::Await() {
  void* tag = nullptr;
  bool ok = false;
  return queue_.Next(&tag, &ok) && ok;
}

bool Call::Write(const grpc::ByteBuffer& message, bool last) {
  grpc::WriteOptions options;
  if (last) options.set_last_message();
  stream_->Write(message, options, this);
  return Await();
}

bool Call::Read(grpc::ByteBuffer& message) {
  stream_->Read(&message, this);
  if (!Await()) return false;
  attempt_.answered = true;
  return true;
}

absl::Status Call::Finish() {
  finished_ = true;
  grpc::Status status;
  stream_->Finish(&status, this);
  Await();
  return FromGrpc(status);
}

absl::Status Call::FinishWith(google::protobuf::Message& response) {
  grpc::ByteBuffer bytes;
  grpc::ByteBuffer extra;
  const bool answered = Read(bytes);
  if (answered && Read(extra)) return BadAnswer("it has a second message");
  RETURN_IF_ERROR(Finish());
  return answered ? Parse(bytes, response) : BadAnswer("it is empty");
}

absl::Status Parse(grpc::ByteBuffer& bytes,
                   google::protobuf::Message& message) {
  grpc::ProtoBufferReader reader(&bytes);
  if (message.ParseFromZeroCopyStream(&reader)) return absl::OkStatus();
  return BadAnswer(absl::StrCat("it is no ", message.GetTypeName()));
}

absl::Status CallUnary(Attempt& attempt, absl::string_view method,
                       const google::protobuf::Message& request,
                       google::protobuf::Message& response) {
  Call call(attempt, method);
  call.Write(Serialize(request), /*last=*/true);
  return call.FinishWith(response);
}

absl::Status CallStreaming(
    Attempt& attempt, absl::string_view method,
    const google::protobuf::Message& request,
    absl::FunctionRef<absl::Status(grpc::ByteBuffer&)> receive) {
  Call call(attempt, method);
  call.Write(Serialize(request), /*last=*/true);
  for (grpc::ByteBuffer message; call.Read(message); message.Clear()) {
    RETURN_IF_ERROR(receive(message));
  }
  return call.Finish();
}

}  // namespace loadstone::client
