#include "core/cache/result_cache.h"

#include <atomic>
#include <memory>
#include <string>
#include <thread>

#include "absl/time/clock.h"
#include "tests/support/status_matchers.h"

namespace loadstone {
namespace {

using Entry = ResultCache::Entry;

FolderPtr FolderWith(const std::string& bytes) {
  return MakeFixedFolder({{"f", MakeMemoryFile("f", bytes)}});
}

auto Opener(const FolderPtr& folder) {
  return [folder](const FileKey& key, const Context& context) {
    return folder->Open(key.path, context);
  };
}

// A caller that can leave, and that shows when it is being asked.
struct FakeCaller {
  std::atomic<bool> left = false;
  std::atomic<int> checks = 0;
  const Context context{Limits(), [this] {
                          ++checks;
                          return left ? Error(reason::kCallCancelled, "left")
                                      : absl::OkStatus();
                        }};
};

class ResultCacheTest : public testing::Test {
 protected:
  // The content of the file "f", at a cost of `bytes`.
  std::string Get(const std::string& key, const FolderPtr& folder,
                  uint64_t bytes = 1) {
    const auto entry =
        cache_.Get(key, Opener(folder), {}, [&](const Context& context) {
          ++computed_;
          const FilePtr file = *folder->Open("f", context);
          return Entry{std::make_shared<std::string>(*file->InMemory()),
                       bytes,
                       {{{"source", "f"}, file}}};
        });
    return *static_cast<const std::string*>((*entry)->value.get());
  }

  ResultCache cache_{{.bytes = 10, .files = 3}};
  const FolderPtr folder_ = FolderWith("old");
  int computed_ = 0;
};

TEST_F(ResultCacheTest, ComputesAgainOnlyWhenAFileChanges) {
  EXPECT_EQ(Get("a", folder_), "old");
  EXPECT_EQ(Get("a", FolderWith("old")), "old");
  EXPECT_EQ(computed_, 1);
  EXPECT_EQ(Get("a", FolderWith("new")), "new");
  EXPECT_EQ(cache_.stats().size.files, 1);
}

TEST_F(ResultCacheTest, EvictsTheLeastRecentlyUsedByBytesAndByFiles) {
  for (const char* key : {"a", "b", "c", "a", "d", "a", "c"}) Get(key, folder_);
  EXPECT_EQ(computed_, 4);
  Get("large", folder_, 10);
  EXPECT_EQ(cache_.stats().size.files, 1);
  EXPECT_EQ(Get("too large", folder_, 11), "old");
  EXPECT_EQ(cache_.stats().size.bytes, 10);
  cache_.EvictUnusedSince(absl::InfiniteFuture());
  EXPECT_EQ(cache_.stats().size.bytes, 0);
}

TEST_F(ResultCacheTest, EvictsTheEntriesOfOneSource) {
  Get("a", folder_);
  cache_.EvictSource("sourc");
  EXPECT_EQ(cache_.stats().size.files, 1);
  cache_.EvictSource("source");
  EXPECT_EQ(cache_.stats().size.files, 0);
}

TEST_F(ResultCacheTest, DoesNotKeepErrors) {
  const auto fail = [](const Context&) {
    return Error(reason::kFileMalformed, "bad");
  };
  EXPECT_THAT(cache_.Get("a", Opener(folder_), {}, fail),
              FailsWith(reason::kFileMalformed, "bad"));
  EXPECT_EQ(Get("a", folder_), "old");
}

TEST_F(ResultCacheTest, WorkGoesOnWhileAnyCallerWaits) {
  FakeCaller first;
  FakeCaller second;
  std::thread waiter;
  const auto never = [](const Context&) {
    return Error(reason::kInternalError, "twice");
  };
  const auto work = [&](const Context& shared) -> absl::StatusOr<Entry> {
    waiter = std::thread([&] {
      EXPECT_OK(cache_.Get("a", Opener(folder_), second.context, never));
    });
    while (second.checks == 0) absl::SleepFor(absl::Milliseconds(1));
    first.left = true;
    RETURN_IF_ERROR(shared.Check());
    return Entry{};
  };
  EXPECT_OK(cache_.Get("a", Opener(folder_), first.context, work));
  waiter.join();
}

TEST_F(ResultCacheTest, WorkStopsWithItsLastCallerAndALateOneStartsAfresh) {
  FakeCaller first;
  FakeCaller late;
  std::thread waiter;
  const auto succeed = [](const Context&) { return Entry{}; };
  const auto work = [&](const Context& shared) -> absl::StatusOr<Entry> {
    first.left = true;
    absl::Status stopped = shared.Check();
    waiter = std::thread([&] {
      EXPECT_OK(cache_.Get("a", Opener(folder_), late.context, succeed));
    });
    while (late.checks == 0) absl::SleepFor(absl::Milliseconds(1));
    RETURN_IF_ERROR(stopped);
    return Entry{};
  };
  EXPECT_THAT(cache_.Get("a", Opener(folder_), first.context, work),
              FailsWith(reason::kCallCancelled, "left"));
  waiter.join();
}

}  // namespace
}  // namespace loadstone
