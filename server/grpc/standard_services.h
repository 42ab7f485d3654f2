#ifndef LOADSTONE_SERVER_GRPC_STANDARD_SERVICES_H_
#define LOADSTONE_SERVER_GRPC_STANDARD_SERVICES_H_

#include <list>
#include <string>
#include <thread>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "core/memory/memory_budget.h"
#include "grpcpp/impl/service_type.h"

namespace loadstone {

// Health and reflection for one gRPC server. Thread-safe.
//
// They need no token, so they must cost next to nothing, which gRPC's own do
// not: those take a thread and messages of any size, and hold up a shutdown.
// gRPC buffers a message whole before it shows its size, so a call whose client
// may still be sending is ended if uncharged memory grows while it is open.
class StandardServices final : public grpc::Service {
 public:
  // `memory` must outlive this. `others` are the server's other services.
  StandardServices(const MemoryBudget& memory, std::vector<std::string> others);
  // The server must have been shut down.
  ~StandardServices() override;

  // Health starts as NOT_SERVING.
  void SetServing(bool serving);
  // Ends the calls that would otherwise last for ever, now and from now on.
  void Stop();

 private:
  class Reactor;

  void WatchMemory();

  const MemoryBudget& memory_;
  std::vector<std::string> names_;

  // Guards the reactors too.
  absl::Mutex mutex_;
  // Oldest first. A watch moves from the first to the second once its client
  // has said that it will send nothing more.
  std::list<Reactor*> receiving_;
  std::list<Reactor*> watching_;
  // When to give back the pages that a refused call had gRPC take.
  absl::Time trim_at_ = absl::InfiniteFuture();
  bool serving_ = false;
  bool stopped_ = false;
  bool destroyed_ = false;
  std::thread watchdog_;
};

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_GRPC_STANDARD_SERVICES_H_
