#include "core/remote/blocks/fetch_pool.h"

#include <functional>
#include <system_error>
#include <utility>

namespace loadstone {

bool FetchPool::Submit(std::function<void()> job, bool urgent) {
  const absl::MutexLock lock(&mutex_);
  if (stopping_) return false;
  if (urgent_.size() + others_.size() >= idle_ &&
      threads_.size() < max_threads_) {
    try {
      threads_.emplace_back(&FetchPool::Work, this);
    } catch (const std::system_error&) {
      if (threads_.empty()) return false;
    }
  }
  (urgent ? urgent_ : others_).push_back(std::move(job));
  changed_.Signal();
  return true;
}

void FetchPool::Stop() {
  {
    const absl::MutexLock lock(&mutex_);
    stopping_ = true;
    changed_.SignalAll();
  }
  for (std::thread& thread : threads_) thread.join();
}

bool FetchPool::MayStartOther() const {
  return !others_.empty() && running_others_ < max_threads_ - max_threads_ / 8;
}

void FetchPool::Work() {
  bool ran_other = false;
  while (true) {
    std::function<void()> job;
    {
      const absl::MutexLock lock(&mutex_);
      if (ran_other) --running_others_;
      // If this thread turns to an urgent job, another may take its place.
      if (ran_other && !urgent_.empty()) changed_.Signal();
      ++idle_;
      while (urgent_.empty() && !MayStartOther()) {
        if (stopping_) return;
        changed_.Wait(&mutex_);
      }
      --idle_;
      ran_other = urgent_.empty();
      if (ran_other) ++running_others_;
      auto& queue = ran_other ? others_ : urgent_;
      job = std::move(queue.front());
      queue.pop_front();
    }
    job();
  }
}

}  // namespace loadstone
