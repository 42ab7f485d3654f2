#ifndef LOADSTONE_SERVER_GRPC_SERVICE_H_
#define LOADSTONE_SERVER_GRPC_SERVICE_H_

#include <string>

#include "grpcpp/impl/service_type.h"
#include "server/access/tokens.h"
#include "server/app/options.h"
#include "server/grpc/handlers/handlers.h"
#include "server/request/admission.h"
#include "server/telemetry/metrics.h"

namespace loadstone {

// ModelService. Takes every call through the same steps: check its token, give
// it a place and a thread, run its handler, then log and count it.
class Service final : public grpc::Service {
 public:
  // All of these must outlive it. Null `tokens` lets every call through.
  Service(const Options& options, Backend backend, const Tokens* tokens,
          Metrics& metrics);

 private:
  struct Method;
  struct Arrival;

  Call* Begin(const Method& method, grpc::CallbackServerContext* rpc);
  absl::Status Run(const Method& method, Call& call) const;
  void End(const Arrival& arrival, Call& call, const absl::Status& status);

  const Options& options_;
  const Backend backend_;
  const Tokens* const tokens_;
  Metrics& metrics_;
  // Apart, so that long streams cannot keep short calls out.
  Admission streams_;
  Admission calls_;
};

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_GRPC_SERVICE_H_
