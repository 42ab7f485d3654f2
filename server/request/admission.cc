#include "server/request/admission.h"

#include "absl/algorithm/container.h"
#include "core/base/status.h"

namespace loadstone {
namespace {

// Finds the request that has made no progress for longest.
struct LongestStall {
  void Consider(const absl::flat_hash_set<RequestScope*>& requests) {
    for (RequestScope* other : requests) {
      if (const absl::Duration wait = other->WithoutProgressFor();
          wait > longest) {
        request = other;
        longest = wait;
      }
    }
  }

  RequestScope* request = nullptr;
  absl::Duration longest = absl::Seconds(2);  // Less is an ordinary pause.
};

// It has the least to lose. `requests` is not empty.
RequestScope& Newest(const absl::flat_hash_set<RequestScope*>& requests) {
  return **absl::c_max_element(
      requests, [](const RequestScope* a, const RequestScope* b) {
        return a->start() < b->start();
      });
}

}  // namespace

absl::Status Admission::Admit(RequestScope& request) {
  const absl::MutexLock lock(&mutex_);
  Requests& own = by_name_[request.caller().name];
  if (size_ >= limit_.value) {
    LongestStall stall;
    const Requests* most = &own;
    for (const auto& [name, requests] : by_name_) {
      if (requests.size() >= own.size()) stall.Consider(requests);
      if (requests.size() > most->size()) most = &requests;
    }
    if (stall.request != nullptr) {
      Evict(*stall.request, limit_.name, /*stalled=*/true);
    } else if (most->size() >= own.size() + 2) {
      Evict(Newest(*most), limit_.name, /*stalled=*/false);
    } else {
      return Error(reason::kOverloaded, "the server is at its limit ",
                   limit_.name, " of ", limit_.value,
                   "; try again shortly, or use another replica");
    }
  }
  own.insert(&request);
  ++size_;
  return absl::OkStatus();
}

bool Admission::EvictOne(const std::string& name, bool only_if_stalled,
                         const char* limit) {
  const absl::MutexLock lock(&mutex_);
  const Requests& requests = by_name_[name];
  LongestStall stall;
  stall.Consider(requests);
  const bool stalled = stall.request != nullptr;
  if (!stalled && (only_if_stalled || requests.empty())) return false;
  Evict(stalled ? *stall.request : Newest(requests), limit, stalled);
  return true;
}

void Admission::Evict(RequestScope& request, const char* limit, bool stalled) {
  size_ -= by_name_[request.caller().name].erase(&request);
  request.Evict(limit, stalled);
}

void Admission::Release(RequestScope& request) {
  const absl::MutexLock lock(&mutex_);
  size_ -= by_name_[request.caller().name].erase(&request);
}

size_t Admission::size() const {
  const absl::MutexLock lock(&mutex_);
  return size_;
}

}  // namespace loadstone
