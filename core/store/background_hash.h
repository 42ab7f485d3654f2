#ifndef LOADSTONE_CORE_STORE_BACKGROUND_HASH_H_
#define LOADSTONE_CORE_STORE_BACKGROUND_HASH_H_

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>
#include <string>
#include <thread>

#include "core/base/digest.h"

namespace loadstone {

// A SHA-256 that is worked out on another thread, a few MiB behind its caller,
// so that neither waits for the other at each piece. The thread ends when it
// has had nothing to do for a moment. Calls must not overlap.
class BackgroundHash {
 public:
  ~BackgroundHash();

  void Update(std::string bytes);
  // As Sha256::Hex(), once all that was given has been hashed.
  std::string Hex();

 private:
  // Returns false if no thread can be started.
  bool Start();
  void Run();

  Sha256 hash_;
  std::thread thread_;

  std::mutex mutex_;
  std::condition_variable changed_;
  // A piece stays at the front while it is being hashed.
  std::deque<std::string> pieces_;
  uint64_t queued_bytes_ = 0;
  bool running_ = false;
  bool stopping_ = false;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_STORE_BACKGROUND_HASH_H_
