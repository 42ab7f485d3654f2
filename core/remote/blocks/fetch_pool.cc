#include "core/remote/blocks/fetch_pool.h"

#include <functional>
#include <system_error>
#include <utility>

namespace loadstone {
namespace {

constexpr size_t kMaxThreads = 32;

}  // namespace

bool FetchPool::Submit(std::function<void()> job, bool urgent) {
  const absl::MutexLock lock(&mutex_);
  if (stopping_) return false;
  if (urgent_.size() + others_.size() >= idle_ &&
      threads_.size() < kMaxThreads) {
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

void FetchPool::Work() {
  while (true) {
    std::function<void()> job;
    {
      const absl::MutexLock lock(&mutex_);
      ++idle_;
      while (urgent_.empty() && others_.empty()) {
        if (stopping_) return;
        changed_.Wait(&mutex_);
      }
      --idle_;
      auto& queue = urgent_.empty() ? others_ : urgent_;
      job = std::move(queue.front());
      queue.pop_front();
    }
    job();
  }
}

}  // namespace loadstone
