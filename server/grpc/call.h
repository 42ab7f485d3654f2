#ifndef LOADSTONE_SERVER_GRPC_CALL_H_
#define LOADSTONE_SERVER_GRPC_CALL_H_

#include <atomic>
#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "core/base/context.h"
#include "google/protobuf/message.h"
#include "grpcpp/server_context.h"
#include "grpcpp/support/byte_buffer.h"
#include "grpcpp/support/server_callback.h"

namespace loadstone {

// One RPC of any kind, turned from gRPC's raw callbacks into blocking calls for
// one worker thread, so that gRPC's own threads never wait for a file. A wait
// for the client fails with CLIENT_STALLED after `stall_timeout`. Deletes
// itself some time after End().
class Call final
    : public grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer> {
 public:
  Call(grpc::CallbackServerContext* rpc, const Limits& limits,
       absl::Duration stall_timeout);

  const Context& context() const { return context_; }

  // Returns false once the client has ended its messages in good order. Refuses
  // fields that this server does not know, at any depth.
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

  // For any thread: how long the worker has been waiting for the client.
  absl::Duration StalledFor() const;
  // For any thread: makes the worker give up on a stalled client now.
  void Evict();

  // For the log and the metrics.
  const std::string& model() const { return model_; }
  void set_model(std::string model) { model_ = std::move(model); }
  uint64_t bytes_received() const { return bytes_received_; }
  uint64_t bytes_sent() const { return bytes_sent_; }

 private:
  void OnReadDone(bool ok) override;
  void OnSendInitialMetadataDone(bool ok) override { OnWriteDone(ok); }
  void OnWriteDone(bool ok) override;
  void OnCancel() override { cancelled_ = true; }
  void OnDone() override { delete this; }

  absl::Status CheckCaller() const;
  // Fails unless it was the client that ended its messages.
  absl::Status ConfirmEnd();
  // Waits until `pending` is false.
  absl::Status AwaitClient(const bool& pending);

  grpc::CallbackServerContext& rpc_;
  const Context context_;
  const absl::Duration stall_timeout_;
  std::atomic<bool> cancelled_ = false;

  mutable absl::Mutex mutex_;
  bool reading_ = false;
  bool writing_ = false;
  bool read_ok_ = false;
  bool evicted_ = false;
  absl::Time waiting_since_ = absl::InfiniteFuture();

  grpc::ByteBuffer incoming_;
  grpc::ByteBuffer outgoing_;
  std::string model_;
  uint64_t bytes_received_ = 0;
  uint64_t bytes_sent_ = 0;
};

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_GRPC_CALL_H_
