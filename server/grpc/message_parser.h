#ifndef LOADSTONE_SERVER_GRPC_MESSAGE_PARSER_H_
#define LOADSTONE_SERVER_GRPC_MESSAGE_PARSER_H_

#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "core/cache/single_flight.h"
#include "core/memory/memory_budget.h"
#include "google/protobuf/message.h"
#include "grpcpp/support/byte_buffer.h"
#include "server/grpc/request_size.h"
#include "server/request/request_scope.h"

namespace loadstone {

// Parses the messages of all calls within the memory budget. A view can list
// every tensor of a model, and a fleet of callers sends the same one, so calls
// that are open at the same time share one parsed copy of it. Thread-safe.
class MessageParser {
 public:
  // What must live as long as a parsed message does.
  struct Holdings {
    MemoryCharge charge;
    std::shared_ptr<const void> view;
  };

  // `memory` must outlive this and all holdings.
  MessageParser(MemoryBudget& memory, uint64_t max_request_bytes)
      : memory_(memory), max_bytes_{"max-request-bytes", max_request_bytes} {}

  MemoryBudget& memory() const { return memory_; }

  // Refuses fields that this server does not know, at any depth. If `message`
  // has a view, it must be new and on an arena, and must not be changed later.
  absl::Status Parse(grpc::ByteBuffer& bytes, const RequestScope& request,
                     google::protobuf::Message& message, Holdings& holdings);

 private:
  struct SharedView;

  SingleFlight::Result ShareView(grpc::ByteBuffer& bytes,
                                 const RequestSize::View& place,
                                 const RequestScope& request);

  MemoryBudget& memory_;
  const Limit max_bytes_;
  SingleFlight flights_;
  absl::Mutex mutex_;
  // By the digests of their bytes.
  absl::flat_hash_map<std::string, std::weak_ptr<const void>> views_;
};

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_GRPC_MESSAGE_PARSER_H_
