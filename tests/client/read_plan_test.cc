#include "client/cpp/read_plan.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "gtest/gtest.h"

namespace loadstone::client {
namespace {

constexpr uint64_t kMebibyte = 1 << 20;

TEST(PlanPiecesTest, CoversEveryByteOnceAndKeepsLanesEven) {
  // Addresses alone; nothing touches them.
  constexpr uint64_t kSpace = uint64_t{1} << 37;
  void* space = mmap(nullptr, kSpace, PROT_NONE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(space, MAP_FAILED);
  char* const start = static_cast<char*>(space);
  std::mt19937_64 random(1);
  for (int round = 0; round < 200; ++round) {
    SCOPED_TRACE(round);
    // Each range's offset is its position, so that a cut must move both alike.
    std::vector<Range> ranges(1 + random() % 40);
    uint64_t total = 0;
    for (Range& range : ranges) {
      const uint64_t size = random() % (uint64_t{1} << (random() % 32));
      range = {"w", total, {start + total, size}};
      total += size;
    }
    const int lanes = 1 + random() % 8;
    std::vector<uint64_t> loads(lanes);
    uint64_t covered = 0;
    for (const Piece& piece : PlanPieces(ranges, lanes)) {
      uint64_t& freest = *std::min_element(loads.begin(), loads.end());
      ASSERT_FALSE(piece.empty());
      for (const Range& range : piece) {
        ASSERT_FALSE(range.buffer.empty());
        ASSERT_EQ(range.offset, covered);
        ASSERT_EQ(range.buffer.data() - start, covered);
        covered += range.buffer.size();
        freest += range.buffer.size();
      }
    }
    EXPECT_EQ(covered, total);
    EXPECT_LE(*std::max_element(loads.begin(), loads.end()),
              total / lanes + 32 * kMebibyte);
  }
  munmap(space, kSpace);
}

TEST(PlanPiecesTest, KeepsRequestsSmall) {
  const std::string name(10'000, 'n');
  char byte = 0;
  const std::vector<Range> ranges(2'000, {name, 0, {&byte, 1}});
  size_t count = 0;
  for (const Piece& piece : PlanPieces(ranges, 2)) {
    EXPECT_LT(piece.size() * name.size(), 2 * kMebibyte);
    count += piece.size();
  }
  EXPECT_EQ(count, ranges.size());
}

}  // namespace
}  // namespace loadstone::client
