#ifndef LOADSTONE_SERVER_HTTP_CONNECTION_H_
#define LOADSTONE_SERVER_HTTP_CONNECTION_H_

#include <atomic>
#include <optional>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "server/http/socket_stream.h"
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

  // InfiniteFuture() while a request is being served, or once closing.
  absl::Time idle_since() const;
  // Closes the connection now if it is idle, or else after its response.
  void CloseWhenIdle();
  // Closes it now.
  void Abort() { stream_.Shutdown(); }
  bool finished() const { return finished_; }

 private:
  void Run();
  absl::StatusOr<Request> ReadRequest(bool first);
  // Returns false if the connection is to close instead.
  bool SetIdle(bool idle);
  void Linger();

  RequestGate& gate_;
  const Backend& backend_;
  const std::string peer_;
  SocketStream stream_;
  RequestParser parser_;

  mutable absl::Mutex mutex_;
  absl::Time idle_since_;
  bool closing_ = false;
  std::atomic<bool> finished_ = false;
  std::thread thread_;
};

}  // namespace loadstone::http

#endif  // LOADSTONE_SERVER_HTTP_CONNECTION_H_
