#ifndef LOADSTONE_SERVER_HTTP_HTTP_SERVER_H_
#define LOADSTONE_SERVER_HTTP_HTTP_SERVER_H_

#include <cstdint>
#include <list>
#include <memory>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/synchronization/notification.h"
#include "absl/time/time.h"
#include "core/io/descriptor.h"
#include "server/access/tls.h"
#include "server/net/acceptor.h"
#include "server/request/backend.h"
#include "server/request/request_gate.h"

namespace loadstone::http {

class Connection;

// The port that serves model folders to the hub's clients and to S3's.
class Server {
 public:
  struct Options {
    // HOST:PORT.
    std::string address;
    // Past this many, the one that has been idle or stalled for longest is
    // closed.
    uint64_t max_connections = 0;
    // Null for plaintext.
    const TlsKeys* tls = nullptr;
  };

  // `gate`, `backend` and the TLS keys must outlive the result.
  // INVALID_CONFIGURATION.
  static absl::StatusOr<std::unique_ptr<Server>> Listen(const Options& options,
                                                        RequestGate& gate,
                                                        const Backend& backend);
  // Cuts off every response, unless a drain has begun.
  ~Server();

  // With the port that was chosen, if it was given as 0.
  const std::string& address() const { return address_; }

  // Takes no further request, and lets responses run until `deadline`. Does not
  // block. Call it once at most.
  void BeginDrain(absl::Time deadline);
  // Returns once every connection has closed.
  void AwaitDrained() { keeper_.join(); }

 private:
  Server(const Options& options, RequestGate& gate, const Backend& backend,
         ListeningSockets listening);

  // These two run on the acceptor's thread.
  void Accept(Descriptor socket);
  void FreeDescriptors();
  // Removes finished connections until the drain begins, and then drains.
  void KeepConnections();
  // Returns false if every connection is serving a request.
  bool CloseLongestUnused();
  // Returns how many connections are left.
  size_t RemoveFinished();

  const Options options_;
  RequestGate& gate_;
  const Backend& backend_;
  const std::string address_;
  // Written before `draining_` is notified.
  absl::Time drain_deadline_ = absl::InfinitePast();
  absl::Notification draining_;

  // Guards `connections_` for as long as `acceptor_` lives.
  absl::Mutex mutex_;
  std::list<std::unique_ptr<Connection>> connections_;
  std::unique_ptr<Acceptor> acceptor_;
  std::thread keeper_;
};

}  // namespace loadstone::http

#endif  // LOADSTONE_SERVER_HTTP_HTTP_SERVER_H_
