#ifndef LOADSTONE_SERVER_SHARE_SHARED_FILES_H_
#define LOADSTONE_SERVER_SHARE_SHARED_FILES_H_

#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "core/cache/single_flight.h"
#include "core/io/descriptor.h"
#include "core/loader/model_loader.h"

namespace loadstone {

// Sealed memory files, one for each view, within a budget. A file counts for as
// long as any caller maps it: each caller's descriptor carries a shared lock,
// which the kernel drops with the last mapping. Thread-safe.
class SharedFiles {
 public:
  // The files count against `memory` too, which must outlive this.
  SharedFiles(uint64_t budget_bytes, MemoryBudget& memory)
      : budget_bytes_(budget_bytes), memory_(memory) {}

  // SHARING_UNAVAILABLE if a file of `size` could never fit.
  absl::Status CheckSize(uint64_t size) const;

  // A descriptor of its own for one caller. Fills the file if need be, once for
  // all who ask. SHARING_UNAVAILABLE if files in use leave no room.
  absl::StatusOr<Descriptor> Open(const Loaded<ResolvedView>& view,
                                  const Context& context);

  // Frees the files that nobody maps and nobody has asked for since `time`.
  void EvictUnusedSince(absl::Time time);

  // Frees files that nobody maps, oldest first, until they add up to `bytes`.
  // Returns whether there was any.
  bool EvictIdle(uint64_t bytes);

  // Never blocks, since health checks ask for it.
  uint64_t size_bytes() const { return size_bytes_; }

 private:
  struct File {
    std::string key;
    uint64_t size;
    // A second owner means that it is being handed out.
    std::shared_ptr<const Descriptor> descriptor;
    absl::Time last_used;
    MemoryCharge charge;
  };

  std::shared_ptr<const Descriptor> Find(const std::string& key);
  SingleFlight::Result Make(const Loaded<ResolvedView>& view,
                            const Context& context);
  // Frees unmapped files, oldest first, while `wanted` says so of the next.
  void EvictWhile(absl::FunctionRef<bool(const File&)> wanted);

  const uint64_t budget_bytes_;
  MemoryBudget& memory_;
  SingleFlight flights_;
  mutable absl::Mutex mutex_;
  std::list<File> files_;                 // Least recently used first.
  std::atomic<uint64_t> size_bytes_ = 0;  // With those being filled.
};

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_SHARE_SHARED_FILES_H_
