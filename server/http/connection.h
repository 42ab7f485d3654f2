#ifndef LOADSTONE_SERVER_HTTP_CONNECTION_H_
#define LOADSTONE_SERVER_HTTP_CONNECTION_H_

#include <atomic>
#include <optional>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "core/io/socket_stream.h"
#include "server/http/wire.h"
#include "server/request/backend.h"
#include "server/request/request_gate.h"

namespace loadstone::http {

// Serves the requests of one connection, one after another, on a thread of its
// own. A connection is idle from its start or its last response until a whole
// request has arrived. Thread-safe.
class Connection {
 public:
  // `gate` and `backend` must outlive this. Throws if no thread can be started.
  Connection(RequestGate& gate, const Backend& backend, Descriptor socket,
             SSL_CTX* tls, std::string peer);
  // Cuts off any response, and waits for the thread.
  ~Connection();

  // Since when it has been idle, or its client has been stalled for long.
  // InfiniteFuture() if neither, or once it is closing.
  absl::Time unused_since() const;
  // Closes the connection now if it is idle, or else after its response.
  void CloseWhenIdle();
  // Closes it now, and cancels its request.
  void Abort();
  bool finished() const { return finished_; }

 private:
  void Run();
  absl::StatusOr<Request> ReadRequest(bool first);
  // Null makes it idle. Returns false if the connection is to close instead.
  bool SetRequest(RequestScope* request);
  void Linger();

  RequestGate& gate_;
  const Backend& backend_;
  const std::string peer_;
  SocketStream stream_;
  RequestParser parser_;

  mutable absl::Mutex mutex_;
  RequestScope* request_ = nullptr;
  absl::Time idle_since_;
  bool closing_ = false;
  std::atomic<bool> finished_ = false;
  std::thread thread_;
};

}  // namespace loadstone::http

#endif  // LOADSTONE_SERVER_HTTP_CONNECTION_H_
