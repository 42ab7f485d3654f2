#include "client/cpp/read_plan.h"

#include <algorithm>
#include <cstdint>
#include <vector>

namespace loadstone::client {
namespace {

constexpr uint64_t kMebibyte = 1 << 20;
// The server transposes a tensor slowly if it is asked for in smaller parts.
constexpr uint64_t kSmallestPiece = 16 * kMebibyte;
constexpr uint64_t kLargestPiece = 512 * kMebibyte;
// The fixed cost of a range, as the number of bytes that take as long to send.
constexpr uint64_t kRangeCost = 2048;
// Keeps a request well within gRPC's default message limit.
constexpr size_t kMaxRequestBytes = kMebibyte;
constexpr size_t kRangeRequestBytes = 32;

}  // namespace

void Advance(absl::Span<Range>& ranges, uint64_t count) {
  while (count > 0) {
    Range& first = ranges[0];
    const uint64_t taken = std::min<uint64_t>(count, first.buffer.size());
    first.offset += taken;
    first.buffer.remove_prefix(taken);
    count -= taken;
    if (first.buffer.empty()) ranges.remove_prefix(1);
  }
}

std::vector<Piece> PlanPieces(absl::Span<const Range> ranges, int lanes) {
  uint64_t remaining = 0;
  for (const Range& range : ranges) {
    remaining += range.buffer.size() + kRangeCost;
  }
  std::vector<Piece> pieces;
  uint64_t room = 0;
  size_t request_bytes = 0;
  for (Range range : ranges) {
    while (!range.buffer.empty()) {
      uint64_t size = range.buffer.size();
      if (room == 0 || size > room + kSmallestPiece ||
          request_bytes > kMaxRequestBytes) {
        pieces.emplace_back();
        room = std::clamp(remaining / (2 * lanes) / kMebibyte * kMebibyte,
                          kSmallestPiece, kLargestPiece);
        request_bytes = 0;
        if (size >= room + kSmallestPiece) size = room;
      }
      pieces.back().push_back(
          {range.name, range.offset, range.buffer.first(size)});
      range.offset += size;
      range.buffer.remove_prefix(size);
      room -= std::min(room, size + kRangeCost);
      remaining -= std::min(remaining, size + kRangeCost);
      request_bytes += range.name.size() + kRangeRequestBytes;
    }
  }
  return pieces;
}

}  // namespace loadstone::client
