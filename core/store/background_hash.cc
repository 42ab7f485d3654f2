#include "core/store/background_hash.h"

#include <chrono>
#include <system_error>
#include <utility>

#include "core/base/limits.h"

namespace loadstone {
namespace {

// Hashing fewer bytes takes less time than handing them over.
constexpr uint64_t kFewestQueuedBytes = 64 * kKiB;
// What a stream reserves of the memory budget. One piece may be larger.
constexpr uint64_t kMostQueuedBytes = 3 * kMiB;
constexpr std::chrono::milliseconds kHasherIdleTime(100);

}  // namespace

BackgroundHash::~BackgroundHash() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  if (thread_.joinable()) thread_.join();
}

void BackgroundHash::Update(std::string bytes) {
  std::unique_lock lock(mutex_);
  const bool is_small = bytes.size() < kFewestQueuedBytes;
  changed_.wait(lock, [&] {
    return pieces_.empty() ||
           (!is_small && queued_bytes_ + bytes.size() <= kMostQueuedBytes);
  });
  if (is_small || !(running_ || Start())) {
    hash_.Update(bytes);
    return;
  }
  pieces_.push_back(std::move(bytes));
  queued_bytes_ += pieces_.back().size();
  lock.unlock();
  changed_.notify_all();
}

std::string BackgroundHash::Hex() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return pieces_.empty(); });
  return hash_.Hex();
}

bool BackgroundHash::Start() {
  if (thread_.joinable()) thread_.join();
  try {
    thread_ = std::thread([this] { Run(); });
  } catch (const std::system_error&) {
    return false;
  }
  running_ = true;
  return true;
}

void BackgroundHash::Run() {
  std::unique_lock lock(mutex_);
  const auto is_wanted = [this] { return stopping_ || !pieces_.empty(); };
  while (changed_.wait_for(lock, kHasherIdleTime, is_wanted) && !stopping_) {
    const std::string& piece = pieces_.front();
    lock.unlock();
    hash_.Update(piece);
    lock.lock();
    queued_bytes_ -= piece.size();
    pieces_.pop_front();
    changed_.notify_all();
  }
  running_ = false;
}

}  // namespace loadstone
