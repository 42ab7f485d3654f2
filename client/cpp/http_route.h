#ifndef LOADSTONE_CLIENT_CPP_HTTP_ROUTE_H_
#define LOADSTONE_CLIENT_CPP_HTTP_ROUTE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "client/cpp/call.h"
#include "client/cpp/http_connection.h"
#include "client/cpp/read_plan.h"
#include "loadstone/options.h"
#include "loadstone/v1/tensor_bytes.pb.h"

namespace loadstone::client {

// Fetches tensors' bare bytes, straight into their memory, from the HTTP port
// of the servers at one gRPC address. It reports no error of the server's:
// whatever it does not deliver, the caller asks for again over gRPC, which says
// what is wrong. The Python client has the same policy. Thread-safe.
class HttpRoute {
 public:
  // `options` must outlive this.
  HttpRoute(std::string address, const ClientOptions& options);

  // Takes from `pending`, which `request` asks for, each block that has arrived
  // whole, and tells `arrived` its size. Returns why the rest must come over
  // gRPC, or nothing if there is no rest.
  absl::StatusOr<std::string> Fetch(Attempt& attempt,
                                    const v1::TensorBytesRequest& request,
                                    absl::Span<Range>& pending,
                                    absl::FunctionRef<void(uint64_t)> arrived);

 private:
  // The port, or else why there is none.
  struct Port {
    int number = 0;
    std::string problem;
  };

  // A connection, and the head of the answer that is coming on it.
  struct Answer {
    std::unique_ptr<HttpConnection> connection;
    std::string head;
  };

  absl::StatusOr<Answer> Post(int port, const Attempt& attempt,
                              const std::string& body);
  // Null if no idle connection is fit for another request.
  std::unique_ptr<HttpConnection> TakeIdle();
  absl::StatusOr<Port> KnownPort(Attempt& attempt);
  absl::StatusOr<Port> FindPort(Attempt& attempt);
  absl::Status Greet(int port, const CallOptions& call);
  absl::StatusOr<std::unique_ptr<HttpConnection>> Connect(
      int port, const CallOptions& call);

  const std::string address_;
  const ClientOptions& options_;
  // Set before the first connection, and never again.
  std::shared_ptr<SSL_CTX> tls_;

  // Starts at random, so that clients spread over the replicas behind a name.
  std::atomic<uint32_t> turn_;

  std::mutex idle_mutex_;
  // Their last answers have been read whole.
  std::vector<std::unique_ptr<HttpConnection>> idle_;

  std::mutex mutex_;
  Port port_;
  absl::Time port_expiry_ = absl::InfinitePast();
};

}  // namespace loadstone::client

#endif  // LOADSTONE_CLIENT_CPP_HTTP_ROUTE_H_
