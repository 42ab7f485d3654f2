#ifndef LOADSTONE_CORE_REMOTE_BLOCKS_FETCH_POOL_H_
#define LOADSTONE_CORE_REMOTE_BLOCKS_FETCH_POOL_H_

#include <atomic>
#include <cstddef>
#include <deque>
#include <functional>
#include <thread>
#include <vector>

#include "absl/synchronization/mutex.h"

namespace loadstone {

// Threads that wait on the network, started as they are needed. Thread-safe.
class FetchPool {
 public:
  explicit FetchPool(size_t max_threads) : max_threads_(max_threads) {}

  // Runs `job` soon. An `urgent` one goes before the others, which leave an
  // eighth of the threads free for it. Returns false, and drops the job, after
  // Stop() or if the system gives it no thread at all.
  bool Submit(std::function<void()> job, bool urgent);

  // Waits for every job. They should look at stopping() and end early. It must
  // be called before destruction.
  void Stop();
  bool stopping() const { return stopping_; }

 private:
  void Work();
  // Needs the lock.
  bool MayStartOther() const;

  const size_t max_threads_;
  std::atomic<bool> stopping_ = false;
  absl::Mutex mutex_;
  absl::CondVar changed_;
  std::deque<std::function<void()>> urgent_;
  std::deque<std::function<void()>> others_;
  std::vector<std::thread> threads_;
  size_t idle_ = 0;
  size_t running_others_ = 0;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_REMOTE_BLOCKS_FETCH_POOL_H_
