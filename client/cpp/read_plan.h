#ifndef LOADSTONE_CLIENT_CPP_READ_PLAN_H_
#define LOADSTONE_CLIENT_CPP_READ_PLAN_H_

#include <cstdint>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace loadstone::client {

// Bytes of a tensor from `offset` on, and where they go.
struct Range {
  absl::string_view name;
  uint64_t offset = 0;
  absl::Span<char> buffer;
};

// Takes `count` bytes, which they must have, off the front of `ranges`.
void Advance(absl::Span<Range>& ranges, uint64_t count);

// What one request fetches.
using Piece = std::vector<Range>;

// Divides `ranges`, in order and without the empty ones, for `lanes` workers
// that each take the next piece when free. Pieces shrink towards the end, so
// that the workers finish together even if one replica is slow.
std::vector<Piece> PlanPieces(absl::Span<const Range> ranges, int lanes);

}  // namespace loadstone::client

#endif  // LOADSTONE_CLIENT_CPP_READ_PLAN_H_
