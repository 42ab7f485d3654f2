#ifndef LOADSTONE_SERVER_APP_LISTENER_H_
#define LOADSTONE_SERVER_APP_LISTENER_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "grpcpp/server.h"
#include "server/app/options.h"

namespace loadstone {

// A running gRPC server, with health and reflection.
struct Listener {
  // Called by the server, so declared before it.
  std::shared_ptr<grpc::ServerCredentials> credentials;
  std::unique_ptr<grpc::Server> server;
  // With the port that was chosen, if it was given as 0.
  std::string address;
};

// Refuses an address beyond loopback that neither authentication nor
// --allow-unauthenticated covers, and warns of tokens in plaintext.
absl::Status CheckExposure(const Options& options, const std::string& address);

// Serves `service` on --listen, if that passes CheckExposure(). `tls` is null
// for plaintext, and must outlive the result.
absl::StatusOr<Listener> ListenForCalls(const Options& options,
                                        const TlsKeys* tls,
                                        grpc::Service& service);

// Serves nothing else, in plaintext.
absl::StatusOr<Listener> ListenForProbes(const std::string& address);

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_APP_LISTENER_H_
