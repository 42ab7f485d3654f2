#include "server/request/read_trends.h"

#include <algorithm>
#include <string>

#include "absl/algorithm/container.h"
#include "core/base/limits.h"

namespace loadstone {

ByteExtent ReadTrends::Note(const std::string& fingerprint, ByteExtent piece) {
  constexpr size_t kMostStretches = 256;
  constexpr uint64_t kLeastStretchBytes = 64 * kMiB;
  constexpr uint64_t kMostGuessedBytes = 256 * kMiB;
  Stretch joined = {fingerprint, piece.offset, piece.offset + piece.length};
  const absl::MutexLock lock(&mutex_);
  // Pieces on different connections may arrive in any order.
  for (const bool before : {true, false}) {
    const auto neighbour =
        absl::c_find_if(stretches_, [&](const Stretch& each) {
          return (before ? each.end == joined.begin
                         : each.begin == joined.end) &&
                 each.fingerprint == fingerprint;
        });
    if (neighbour == stretches_.end()) continue;
    joined.begin = std::min(joined.begin, neighbour->begin);
    joined.end = std::max(joined.end, neighbour->end);
    stretches_.erase(neighbour);
  }
  stretches_.push_front(joined);
  if (stretches_.size() > kMostStretches) stretches_.pop_back();
  const uint64_t length = joined.end - joined.begin;
  if (length == piece.length || length < kLeastStretchBytes) return {};
  return {joined.end, std::min(length / 4, kMostGuessedBytes)};
}

}  // namespace loadstone
