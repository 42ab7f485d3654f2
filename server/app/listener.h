#ifndef LOADSTONE_SERVER_APP_LISTENER_H_
#define LOADSTONE_SERVER_APP_LISTENER_H_

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "server/app/options.h"
#include "server/grpc/standard_services.h"
#include "server/net/acceptor.h"

namespace loadstone {

// A running gRPC server, with health and reflection. It accepts its connections
// itself, because gRPC never accepts again once it has lacked a descriptor.
class Listener {
 public:
  // What a listener needs of the rest of the server, which must outlive it.
  struct Resources {
    const MemoryBudget& memory;
    std::function<void()> free_descriptors;
  };

  // Serves `service` on --listen, if that passes CheckExposure(). `tls` is null
  // for plaintext, and must outlive the result.
  static absl::StatusOr<std::unique_ptr<Listener>> ForCalls(
      const Options& options, const TlsKeys* tls, grpc::Service& service,
      const Resources& resources);
  // Serves nothing else, in plaintext.
  static absl::StatusOr<std::unique_ptr<Listener>> ForProbes(
      const std::string& address, const Resources& resources);

  ~Listener() { Shutdown(absl::Now()); }

  // These two are not for after Shutdown().
  // With the port that was chosen, if it was given as 0.
  const std::string& address() const { return acceptor_->address(); }
  // Whether new callers get in.
  bool accepting() const { return acceptor_->accepting(); }

  // Sets what health says.
  void SetServing(bool serving) { standard_.SetServing(serving); }
  // Takes no further call, and waits for those that run until `deadline`.
  void Shutdown(absl::Time deadline);

 private:
  Listener(const Resources& resources, std::vector<std::string> services,
           std::shared_ptr<grpc::ServerCredentials> credentials);

  void Start(grpc::ServerBuilder& builder, ListeningSockets listening,
             const Resources& resources);

  // Called by the server, so declared before it.
  StandardServices standard_;
  const std::shared_ptr<grpc::ServerCredentials> credentials_;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> entrance_;
  std::unique_ptr<grpc::Server> server_;
  std::unique_ptr<Acceptor> acceptor_;
};

// Refuses an address beyond loopback that neither authentication nor
// --allow-unauthenticated covers, and warns of tokens in plaintext.
absl::Status CheckExposure(const Options& options, const std::string& address);

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_APP_LISTENER_H_
