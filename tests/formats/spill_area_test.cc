#include "core/formats/common/spill_area.h"

#include <filesystem>
#include <iterator>
#include <memory>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "tests/formats/models.h"
#include "tests/support/files.h"
#include "tests/support/status_matchers.h"

namespace loadstone {
namespace {

int64_t CountOpenFiles() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"),
                       {});
}

TEST(SpillAreaTest, ExtentsShareFewUnlinkedFiles) {
  const TemporaryFolder folder;
  SpillArea area(folder.path(), 10'000);
  const int64_t before = CountOpenFiles();
  std::vector<SpillArea::Allocation> allocations(1000);
  for (SpillArea::Allocation& allocation : allocations) {
    ASSERT_OK_AND_ASSIGN(allocation, area.Allocate(10, Context()));
  }
  EXPECT_LE(CountOpenFiles() - before, 32);
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
  EXPECT_EQ(area.used_bytes(), 10'000);
  allocations.clear();
  EXPECT_EQ(area.used_bytes(), 0);
  EXPECT_EQ(CountOpenFiles(), before);
}

TEST(SpillAreaTest, TakesBackOnlyWhatIsNotPinned) {
  const TemporaryFolder folder;
  SpillArea area(folder.path(), 100, absl::ZeroDuration());
  EXPECT_THAT(area.Allocate(101, Context()),
              FailsWith(reason::kLimitExceeded, "max-spill-bytes"));
  ASSERT_OK_AND_ASSIGN(SpillArea::Allocation first,
                       area.Allocate(60, Context()));
  EXPECT_THAT(area.Allocate(60, Context()),
              FailsWith(reason::kOverloaded, "try again"));
  first.pin = nullptr;
  ASSERT_OK_AND_ASSIGN(const SpillArea::Allocation second,
                       area.Allocate(60, Context()));
  EXPECT_EQ(first.extent.Pin(), nullptr);
  EXPECT_NE(second.extent.Pin(), nullptr);
  EXPECT_EQ(area.used_bytes(), 60);
}

TEST(SpillAreaTest, ReadersShareAnAreaThatIsTooSmallForTheirModel) {
  const TemporaryFolder folder;
  const ReadOptions options{.spill_area = std::make_shared<SpillArea>(
                                folder.path(), 150, absl::Milliseconds(1))};
  ASSERT_OK_AND_ASSIGN(
      const Checkpoint checkpoint,
      ReadPath(*FixtureFolder(), "views_deflated.pt", options));
  const Summary& expected = Fixtures().at("views_deflated.pt").tensors;
  std::vector<std::jthread> readers(4);
  for (std::jthread& reader : readers) {
    reader = std::jthread([&] {
      for (int done = 0; done < 3;) {
        const absl::StatusOr<Summary> summary = Summarize(checkpoint);
        if (HasReason(summary.status(), reason::kOverloaded)) continue;
        ASSERT_OK(summary);
        EXPECT_EQ(*summary, expected);
        EXPECT_LE(options.spill_area->used_bytes(), 150);
        ++done;
      }
    });
  }
}

}  // namespace
}  // namespace loadstone
