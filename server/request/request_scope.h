#ifndef LOADSTONE_SERVER_REQUEST_REQUEST_SCOPE_H_
#define LOADSTONE_SERVER_REQUEST_REQUEST_SCOPE_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "core/base/caller.h"
#include "core/base/context.h"
#include "core/memory/memory_budget.h"

namespace loadstone {

// A kind of request, on any transport.
struct Operation {
  // Each is admitted against its own limit, so that long streams cannot keep
  // short calls out.
  enum class Length { kShort, kStream };

  // The "method" of the log and the metrics.
  const char* name;
  Access access;
  Length length;
};

// One request, whatever its transport: who makes it, how long it may run,
// whether its client keeps up, and what its log line will say. A RequestGate
// takes it from arrival to its end. One thread at a time works on it; the
// methods that say so are for any thread.
class RequestScope {
 public:
  // What the transport knows when the request arrives.
  struct Arrival {
    // Replaced by a random one unless it is fit to be sent back and logged.
    absl::string_view request_id;
    std::string peer;
    absl::Time deadline = absl::InfiniteFuture();
    // Called by Evict(), on any thread, to end a wait for the client.
    std::function<void()> wake = [] {};
    // For a transport that cannot call Cancel(): asked, on any thread, at each
    // check of the context.
    std::function<bool()> client_left = [] { return false; };
  };

  RequestScope(const Operation& operation, const Limits& limits,
               Arrival arrival);
  RequestScope(const RequestScope&) = delete;
  RequestScope& operator=(const RequestScope&) = delete;

  const Operation& operation() const { return operation_; }
  const std::string& request_id() const { return request_id_; }
  const std::string& peer() const { return peer_; }
  absl::Time start() const { return start_; }

  // Set once the request is admitted.
  const Caller& caller() const { return caller_; }
  void set_caller(Caller caller) { caller_ = std::move(caller); }

  // Its Check() fails once the transport has called Cancel(), which it does
  // when the client leaves or the deadline passes. Both are for any thread.
  const Context& context() const { return context_; }
  void Cancel() { cancelled_ = true; }

  // The transport brackets each wait for the client with these, and gives up
  // with StalledError() once the wait has timed out or evicted() holds.
  void BeginClientWait();
  void EndClientWait();
  absl::Status StalledError() const;

  // For any thread: how long the current wait for the client has lasted.
  absl::Duration StalledFor() const;
  // For any thread: the same, plus the earlier waits since the client last
  // moved a useful amount of data. A trickle of tiny messages is no progress.
  absl::Duration WithoutProgressFor() const;
  // For any thread: ends the request to make room under the limit named
  // `limit`, because its client has stalled or its caller has over its share.
  void Evict(const char* limit, bool stalled);
  bool evicted() const { return evicted_under_ != nullptr; }

  // Waits for `bytes` of the memory budget, which the request then holds until
  // it is finished. Call it before taking memory that grows with the input.
  absl::Status Reserve(uint64_t bytes);
  // An empty charge on the same budget, for memory that grows step by step.
  // Unlike many reservations, it is held to what one call may have.
  MemoryCharge NewCharge() const;
  // Sets the budget that Reserve() uses. Null gives back all that it took.
  void set_memory(MemoryBudget* memory);

  // Spares the request's thread the low priority that a long one is given.
  void KeepPriority() { keeps_priority_ = true; }

  // For the log and the metrics. Of a URL that is not ours, which may be signed
  // or hold a password, only the scheme is kept.
  const std::string& model() const { return model_; }
  void set_model(absl::string_view model);
  uint64_t bytes_received() const { return bytes_received_; }
  uint64_t bytes_sent() const { return bytes_sent_; }
  void CountReceived(uint64_t bytes);
  void CountSent(uint64_t bytes);

 private:
  static constexpr int64_t kNotWaiting = INT64_MAX;

  absl::Status CheckCaller() const;
  void NoteProgress();

  const Operation operation_;
  const absl::Time start_;
  const std::string request_id_;
  const std::string peer_;
  const absl::Time deadline_;
  const std::function<void()> wake_;
  const std::function<bool()> client_left_;
  const Context context_;
  Caller caller_;
  bool keeps_priority_ = false;

  std::atomic<bool> cancelled_ = false;
  std::atomic<bool> evicted_as_stalled_ = false;
  std::atomic<const char*> evicted_under_ = nullptr;
  std::atomic<int64_t> waiting_since_nanos_ = kNotWaiting;

  std::atomic<int64_t> fruitless_nanos_ = 0;
  // The bytes sent and received when `fruitless_nanos_` was last cleared.
  uint64_t bytes_at_progress_ = 0;

  MemoryBudget* memory_ = nullptr;
  std::vector<MemoryCharge> charges_;

  std::string model_;
  uint64_t bytes_received_ = 0;
  uint64_t bytes_sent_ = 0;
};

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_REQUEST_REQUEST_SCOPE_H_
