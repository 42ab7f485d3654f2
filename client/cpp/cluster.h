#ifndef LOADSTONE_CLIENT_CPP_CLUSTER_H_
#define LOADSTONE_CLIENT_CPP_CLUSTER_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "client/cpp/call.h"
#include "loadstone/options.h"

namespace loadstone::client {

// Where work may run.
struct Placement {
  // Work on different lanes has different connections, and starts at different
  // addresses. Below Cluster::lanes().
  int lane = 0;
  // The calls of one attempt reach one server, even if the address has many.
  bool sticky = false;
  // The work names a fingerprint, so a replica with other files is passed over.
  bool pinned = false;
  // So is one that lacks the model, which may well exist nowhere: its refusal
  // stands once the others have each been tried.
  bool searching = false;
  // Runs at this address alone.
  std::optional<size_t> address;
};

// The connections to every address, and the policy for retrying. Thread-safe.
class Cluster {
 public:
  using Work = absl::FunctionRef<absl::Status(Attempt&)>;

  static absl::StatusOr<std::shared_ptr<Cluster>> Create(
      absl::string_view addresses, const ClientOptions& options);

  const ClientOptions& options() const { return options_; }
  int lanes() const { return options_.connections; }
  size_t address_count() const { return endpoints_.size(); }

  // Runs `work` until it succeeds, fails for a reason that will last, or has
  // not progressed for `retry_for`.
  absl::Status Retry(const Placement& placement, const CallOptions& call,
                     Work work);

  // Tries `work` once at each address that has not failed of late, until it
  // succeeds. Returns the last failure.
  absl::Status TryEach(const CallOptions& call, Work work);

  absl::Status Unary(absl::string_view method,
                     const google::protobuf::Message& request,
                     google::protobuf::Message& response,
                     const CallOptions& call, const Placement& placement = {});

 private:
  struct Endpoint {
    std::string address;
    // One for each lane, taking turns over the servers behind the address.
    std::vector<std::shared_ptr<grpc::Channel>> spreading;
    std::shared_ptr<grpc::Channel> sticky;
    // Until this Unix time in nanoseconds, other endpoints go first.
    std::atomic<int64_t> suspect_until = 0;
  };

  std::vector<Endpoint*> Candidates(const Placement& placement);
  absl::Status GiveUp(const Endpoint& endpoint,
                      const absl::Status& failure) const;

  ClientOptions options_;
  std::deque<Endpoint> endpoints_;
  // Random, so that many clients do not all start at the first address.
  size_t first_endpoint_ = 0;
  std::atomic<bool> answered_ = false;
};

// Makes `request` name the very version that `answer` came from.
template <typename Request, typename Answer>
void Pin(Request& request, const Answer& answer) {
  if (!answer.resolved_model().empty()) {
    request.set_model(answer.resolved_model());
  }
  request.set_fingerprint(answer.fingerprint());
}

}  // namespace loadstone::client

#endif  // LOADSTONE_CLIENT_CPP_CLUSTER_H_
