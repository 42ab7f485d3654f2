#ifndef LOADSTONE_CLIENT_CPP_CALL_H_
#define LOADSTONE_CLIENT_CPP_CALL_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "google/protobuf/message.h"
#include "grpcpp/channel.h"
#include "grpcpp/generic/generic_stub.h"
#include "loadstone/options.h"

namespace loadstone::client {

// One try at some work, on one connection.
struct Attempt {
  // The index of the endpoint that `channel` leads to.
  size_t endpoint = 0;
  std::shared_ptr<grpc::Channel> channel;
  std::string token;
  const CallOptions& options;
  // Set by Call when a message arrives.
  bool answered = false;
  // Set by the work when a later attempt will have less to do.
  bool progressed = false;
};

// A blocking call of ModelService that moves messages as raw bytes. Destroying
// it before Finish() cancels it.
class Call {
 public:
  Call(Attempt& attempt, absl::string_view method);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  // These return false once the call has ended; Finish() then says how.
  bool Write(const grpc::ByteBuffer& message, bool last);
  bool Read(grpc::ByteBuffer& message);

  absl::Status Finish();
  // Ends a call whose answer is one message.
  absl::Status FinishWith(google::protobuf::Message& response);

 private:
  bool Await();

  Attempt& attempt_;
  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
  std::stop_callback<std::function<void()>> on_stop_;
  bool finished_ = false;
};

absl::Status Parse(grpc::ByteBuffer& bytes, google::protobuf::Message& message);

absl::Status CallUnary(Attempt& attempt, absl::string_view method,
                       const google::protobuf::Message& request,
                       google::protobuf::Message& response);

// Gives `receive` each message of a server stream, until either fails.
absl::Status CallStreaming(
    Attempt& attempt, absl::string_view method,
    const google::protobuf::Message& request,
    absl::FunctionRef<absl::Status(grpc::ByteBuffer&)> receive);

}  // namespace loadstone::client

#endif  // LOADSTONE_CLIENT_CPP_CALL_H_
