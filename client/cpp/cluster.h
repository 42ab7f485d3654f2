#ifndef LOADSTONE_CLIENT_CPP_CLUSTER_H_
#define LOADSTONE_CLIENT_CPP_CLUSTER_H_

#include <atomic>
#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "client/cpp/call.h"
#include "client/cpp/endpoint.h"
#include "loadstone/options.h"

namespace loadstone::client {

// What it means when a replica lacks the model, or has another version of it.
enum class Lookup {
  // The work names a model that may exist nowhere. Such a replica is skipped,
  // and its refusal is the result once the others have refused too or proved
  // unreachable. So a mistyped name never waits for a replica that is down.
  kSearch,
  // The work names a version that some replica has served. Replicas without it
  // are skipped, and unreachable ones are waited for. A search becomes pinned
  // as soon as a replica has begun to answer it.
  kPinned,
  // The work names no model, so such a failure is final.
  kNone,
};

// Where work may run.
struct Placement {
  // A lane is one of the parallel streams of a read. Each has connections of
  // its own and starts at another endpoint. Less than Cluster::lanes().
  int lane = 0;
  // The calls of one attempt reach one server, even if the endpoint has many.
  bool sticky = false;
  Lookup lookup = Lookup::kSearch;
  // If set, the index of the only endpoint to try.
  std::optional<size_t> endpoint;
};

// The connections to every address, and the policy for retrying. Thread-safe.
class Cluster {
 public:
  using Work = absl::FunctionRef<absl::Status(Attempt&)>;

  static absl::StatusOr<std::shared_ptr<Cluster>> Create(
      absl::string_view addresses, const ClientOptions& options);

  const ClientOptions& options() const { return options_; }
  int lanes() const { return options_.connections; }
  HttpRoute& http_route(size_t endpoint) { return endpoints_[endpoint].http(); }
  const std::string& address(size_t endpoint) const {
    return endpoints_[endpoint].address();
  }
  size_t endpoint_count() const { return endpoints_.size(); }

  // Runs `work` until it succeeds, fails permanently, or has made no progress
  // for `retry_for`. It tries each endpoint, pauses, and tries them again.
  absl::Status Retry(const Placement& placement, const CallOptions& call,
                     Work work);

  // Tries `work` once at each endpoint that has not failed recently, until it
  // succeeds. Returns the last failure.
  absl::Status TryEach(const CallOptions& call, Work work);

  absl::Status Unary(absl::string_view method,
                     const google::protobuf::Message& request,
                     google::protobuf::Message& response,
                     const CallOptions& call, const Placement& placement = {});

 private:
  // Indices of endpoints, in the order in which to try them.
  std::vector<size_t> Candidates(const Placement& placement) const;
  absl::StatusOr<Attempt> NewAttempt(size_t endpoint,
                                     const Placement& placement,
                                     const CallOptions& call);
  absl::Status NoAnswer(const Endpoint& endpoint,
                        const absl::Status& failure) const;

  ClientOptions options_;
  std::deque<Endpoint> endpoints_;
  // Random, so that many clients do not all start at the first address.
  size_t first_endpoint_ = 0;
  // Whether any server has ever answered.
  std::atomic<bool> answered_ = false;
};

// Makes `request` name the exact version that `answer` came from.
template <typename Request, typename Answer>
void Pin(Request& request, const Answer& answer) {
  if (!answer.resolved_model().empty()) {
    request.set_model(answer.resolved_model());
  }
  request.set_fingerprint(answer.fingerprint());
}

}  // namespace loadstone::client

#endif  // LOADSTONE_CLIENT_CPP_CLUSTER_H_
