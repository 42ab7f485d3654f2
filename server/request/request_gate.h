#ifndef LOADSTONE_SERVER_REQUEST_REQUEST_GATE_H_
#define LOADSTONE_SERVER_REQUEST_REQUEST_GATE_H_

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "core/base/limits.h"
#include "server/access/tokens.h"
#include "server/request/admission.h"
#include "server/request/request_scope.h"
#include "server/telemetry/metrics.h"

namespace loadstone {

// Takes every request of every transport through the same steps: Admit(), then
// Run() if that succeeded, and always Finish(). Thread-safe.
class RequestGate {
 public:
  struct Options {
    Limits limits;
    Limit max_streams;
    Limit max_calls;
    // How long a transport waits for a client that neither reads nor sends.
    absl::Duration stall_timeout;
    // Refuses whatever would write to the store, as a private server must.
    bool read_only = false;
  };

  // All but `options` must outlive this. Null `tokens` lets everybody in.
  RequestGate(const Options& options, const Tokens* tokens,
              MemoryBudget& memory, Metrics& metrics);

  const Options& options() const { return options_; }
  bool requires_token() const { return tokens_ != nullptr; }

  // Identifies the caller by the value of its "authorization" header, and gives
  // the request a place. Does not block.
  absl::Status Admit(RequestScope& request, absl::string_view authorization);

  // Runs `handler` on this thread, and turns an exception into an error. A
  // stream first waits for the memory of its buffers. After a long stream the
  // thread may keep a low priority, so it should be the request's or its
  // connection's own.
  static absl::Status Run(RequestScope& request,
                          absl::FunctionRef<absl::Status()> handler);

  // Gives up the request's place and memory, then logs and counts it.
  void Finish(RequestScope& request, const absl::Status& status);

  // Ends one request of the token name `name` for the sake of memory. Returns
  // whether there was one.
  bool EvictForMemory(const std::string& name, bool only_if_stalled);

 private:
  Admission& AdmissionFor(const RequestScope& request);

  const Options options_;
  const Tokens* const tokens_;
  MemoryBudget& memory_;
  Metrics& metrics_;
  Admission streams_;
  Admission calls_;
};

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_REQUEST_REQUEST_GATE_H_
