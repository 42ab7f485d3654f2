#ifndef LOADSTONE_SERVER_GRPC_SERVICE_H_
#define LOADSTONE_SERVER_GRPC_SERVICE_H_

#include "grpcpp/impl/service_type.h"
#include "server/grpc/call.h"
#include "server/request/backend.h"
#include "server/request/request_gate.h"

namespace loadstone {

// ModelService over gRPC. Passes each call through the gate, and runs its
// handler on a thread of its own.
class Service final : public grpc::Service {
 public:
  // `gate`, `parser` and the parts of `backend` must outlive this.
  Service(RequestGate& gate, MessageParser& parser, Backend backend);

 private:
  struct Method;

  Call* Begin(const Method& method, grpc::CallbackServerContext* rpc);
  void Run(const Method& method, Call& call);
  void End(Call& call, const absl::Status& status);

  RequestGate& gate_;
  MessageParser& parser_;
  const Backend backend_;
};

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_GRPC_SERVICE_H_
