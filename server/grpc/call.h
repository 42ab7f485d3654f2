#ifndef LOADSTONE_SERVER_GRPC_CALL_H_
#define LOADSTONE_SERVER_GRPC_CALL_H_

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "google/protobuf/message.h"
#include "grpcpp/server_context.h"
#include "grpcpp/support/byte_buffer.h"
#include "grpcpp/support/server_callback.h"
#include "server/grpc/message_parser.h"
#include "server/request/request_gate.h"

namespace loadstone {

// `status` with its reason in the details.
grpc::Status ToRpcStatus(const absl::Status& status);

// One RPC of any kind, turned from gRPC's raw callbacks into blocking calls for
// one worker thread, so that gRPC's own threads never wait for a file. A wait
// for the client fails with CLIENT_STALLED after the gate's `stall_timeout`.
// Deletes itself some time after End().
class Call final
    : public grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer> {
 public:
  Call(grpc::CallbackServerContext* rpc, const Operation& operation,
       const RequestGate::Options& options, MessageParser& parser);

  RequestScope& scope() { return scope_; }
  const Caller& caller() const { return scope_.caller(); }
  const Context& context() const { return scope_.context(); }

  // The value that the client sent, or empty.
  absl::string_view Header(const char* name) const;

  // Returns false once the client has ended its messages in good order. See
  // MessageParser::Parse() for what `message` must be, and what is refused.
  // Not after a Write(), or once it has returned false.
  absl::StatusOr<bool> Read(google::protobuf::Message& message);
  // Reads a message that must be there.
  absl::Status ReadRequest(google::protobuf::Message& request);

  // Waits for the write before it, and returns while this one is under way.
  absl::Status Write(grpc::ByteBuffer bytes);
  absl::Status Write(const google::protobuf::Message& message);
  // Whether Write() would return at once, now or within `patience`.
  bool AwaitWritable(absl::Duration patience);
  // Waits for the last write.
  absl::Status Flush();

  // Sends the status, or resets a stream whose client no longer reads. The last
  // use of this object.
  void End(const absl::Status& status);

 private:
  void OnReadDone(bool ok) override;
  void OnSendInitialMetadataDone(bool ok) override { OnWriteDone(ok); }
  void OnWriteDone(bool ok) override;
  void OnCancel() override { scope_.Cancel(); }
  void OnDone() override { delete this; }

  // Fails unless it was the client that ended its messages.
  absl::Status ConfirmEnd();
  // Waits until `pending`, which is `reading_` or `writing_`, is false.
  absl::Status AwaitClient(const bool& pending);

  grpc::CallbackServerContext& rpc_;
  const absl::Duration stall_timeout_;
  RequestScope scope_;
  MessageParser& parser_;
  MessageParser::Holdings holdings_;

  absl::Mutex mutex_;
  bool reading_ = false;
  bool writing_ = false;
  bool read_ok_ = false;
  bool evicted_ = false;

  grpc::ByteBuffer incoming_;
  grpc::ByteBuffer outgoing_;
};

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_GRPC_CALL_H_
