#ifndef LOADSTONE_CLIENT_CPP_ENDPOINT_H_
#define LOADSTONE_CLIENT_CPP_ENDPOINT_H_

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "client/cpp/http_route.h"
#include "grpcpp/channel.h"
#include "grpcpp/security/credentials.h"
#include "loadstone/options.h"

namespace loadstone::client {

// Whether `address` is HOST:PORT, unix:PATH or a dns: address of gRPC's.
bool IsAddress(absl::string_view address);

// One entry of a client's address list, and the channels to it. If the entry is
// a host name, there may be many servers behind it. Thread-safe.
class Endpoint {
 public:
  // `options` must outlive this object, and its `connections` must be positive.
  Endpoint(std::string address, const ClientOptions& options,
           std::shared_ptr<grpc::ChannelCredentials> credentials);

  const std::string& address() const { return address_; }
  HttpRoute& http() { return http_; }

  // A channel whose calls all reach the same server while that server lives.
  const std::shared_ptr<grpc::Channel>& sticky_channel() const {
    return sticky_channel_;
  }

  // The channel of `lane`, which spreads its calls over the servers.
  //
  // gRPC resolves a name again only when a connection fails, so it would never
  // find a server that was added later. A channel to a name is therefore
  // replaced every `resolve_every`. That blocks for a moment, but not past
  // `deadline`. Calls that are running keep the old channel alive.
  std::shared_ptr<grpc::Channel> LaneChannel(int lane, absl::Time deadline);

  // After a transient failure, other endpoints are preferred for a while.
  void NoteFailure();
  bool FailedRecently() const;

 private:
  struct Lane {
    std::shared_ptr<grpc::Channel> channel;
    absl::Time replace_at = absl::InfiniteFuture();
  };

  std::shared_ptr<grpc::Channel> Open(const char* balancing_policy) const;

  const std::string address_;
  const ClientOptions& options_;
  const std::shared_ptr<grpc::ChannelCredentials> credentials_;
  const std::shared_ptr<grpc::Channel> sticky_channel_;
  HttpRoute http_;

  mutable std::mutex mutex_;
  std::vector<Lane> lanes_;
  absl::Time failed_at_ = absl::InfinitePast();
};

}  // namespace loadstone::client

#endif  // LOADSTONE_CLIENT_CPP_ENDPOINT_H_
