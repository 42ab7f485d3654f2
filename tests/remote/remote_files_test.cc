#include "core/remote/blocks/remote_files.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <filesystem>
#include <memory>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/notification.h"
#include "core/base/digest.h"
#include "core/memory/memory_budget.h"
#include "core/remote/blocks/block_exchange.h"
#include "core/remote/http/retry.h"
#include "tests/support/files.h"
#include "tests/support/status_matchers.h"
#include "tests/support/thread_shortage.h"

namespace loadstone {
namespace {

const std::string& Content() {
  static const auto* const content = [] {
    std::mt19937_64 random(1);
    auto* bytes = new std::string(24 * kMiB + 8, '\0');
    std::generate_n(reinterpret_cast<uint64_t*>(bytes->data()),
                    bytes->size() / 8, random);
    return bytes;
  }();
  return *content;
}

absl::Status Serve(uint64_t begin, uint64_t end, const RangeRequest& range) {
  const absl::string_view all = absl::string_view(Content()).substr(0, end);
  for (; begin < end; begin += 50'000) {
    if (!range.sink(begin, all.substr(begin, 50'000))) break;
  }
  return absl::OkStatus();
}

absl::Status ServeRange(const RangeRequest& range, const Context&) {
  return Serve(range.begin, range.end, range);
}

class RemoteFilesTest : public testing::Test {
 protected:
  // As a server that has just started would.
  void Start(uint64_t capacity, const Fetcher& fetch = ServeRange) {
    files_.reset();
    files_ = std::make_unique<RemoteFiles>(
        DiskCache::Open(folder_.path(), capacity).value());
    file_ = files_->Open({"f", "v1", Content().size(), "origin", fetch});
  }

  void ExpectRead(uint64_t offset, uint64_t length) {
    length = std::min(length, Content().size() - offset);
    ASSERT_OK_AND_ASSIGN(const std::string bytes,
                         file_->ReadString(offset, length, Context()));
    EXPECT_TRUE(bytes == Content().substr(offset, length)) << offset;
  }

  void ExpectStream(uint64_t end = Content().size()) {
    for (uint64_t at = 0; at < end; at += kMiB) ExpectRead(at, kMiB);
  }

  uint64_t BytesOnDisk() const {
    uint64_t total = 0;
    for (const auto& file :
         std::filesystem::directory_iterator(folder_.path())) {
      total += file.file_size();
    }
    return total;
  }

  const TemporaryFolder folder_;
  std::unique_ptr<RemoteFiles> files_;
  FilePtr file_;
};

TEST_F(RemoteFilesTest, FetchesEachBlockOnceForAllReadersAndRuns) {
  Start(kGiB);
  std::vector<std::thread> readers(4);
  for (auto& reader : readers) reader = std::thread([&] { ExpectStream(); });
  for (auto& reader : readers) reader.join();
  EXPECT_EQ(files_->fetched_bytes(), Content().size());
  Start(kGiB);
  ExpectStream();
  EXPECT_EQ(files_->fetched_bytes(), 0);
}

TEST_F(RemoteFilesTest, ReadsAheadOfStreamsOnlyAndByAQuarterAtMost) {
  std::atomic<uint64_t> asked = 0;
  absl::Notification went_ahead;
  Start(kGiB, [&](const RangeRequest& range, const Context& context) {
    asked += range.end - range.begin;
    if (range.begin <= 8 * kMiB && range.end > 8 * kMiB) went_ahead.Notify();
    return ServeRange(range, context);
  });
  for (int hop = 12; hop < 24; ++hop) ExpectRead(hop * kMiB, 100);
  EXPECT_EQ(asked, 12 * kBlockBytes);
  ExpectStream(8 * kMiB);
  EXPECT_TRUE(went_ahead.WaitForNotificationWithTimeout(absl::Minutes(1)));
  files_.reset();
  EXPECT_LE(asked, (12 * kBlockBytes + 8 * kMiB) * 5 / 4);
}

TEST_F(RemoteFilesTest, ManySmallReadsInOrderShareRequests) {
  std::atomic<int> requests = 0;
  Start(kGiB, [&](const RangeRequest& range, const Context& context) {
    ++requests;
    return ServeRange(range, context);
  });
  for (uint64_t at = 0; at < Content().size(); at += 10'000)
    ExpectRead(at, 10'000);
  files_.reset();
  EXPECT_LT(requests, Content().size() / kBlockBytes / 4);
}

TEST_F(RemoteFilesTest, MakesDoWithTheThreadsThatItCanGet) {
  Start(kGiB);
  {
    const ThreadShortage shortage;
    EXPECT_THAT(file_->ReadString(0, 100, Context()),
                FailsWith(reason::kOverloaded, "thread"));
  }
  ExpectRead(0, 100);
  const ThreadShortage shortage;
  ExpectRead(0, Content().size());
}

TEST_F(RemoteFilesTest, IsRightWithinAnyBound) {
  for (const uint64_t capacity : {3 * kMiB, 100 * kKiB, uint64_t{0}}) {
    Start(capacity);
    std::vector<std::thread> readers;
    for (const int seed : {1, 2, 3}) {
      readers.emplace_back([this, seed] {
        std::mt19937 random(seed);
        for (int i = 0; i < 30; ++i) {
          const uint64_t offset = random() % (6 * kMiB);
          ExpectRead(offset, random() % kMiB);
        }
      });
    }
    for (auto& reader : readers) reader.join();
    files_.reset();
    EXPECT_LE(BytesOnDisk(), capacity);
  }
}

TEST_F(RemoteFilesTest, FetchesDamagedBlocksAgain) {
  Start(kGiB);
  ExpectStream();
  std::vector<std::filesystem::path> paths(
      std::filesystem::directory_iterator(folder_.path()), {});
  std::sort(paths.begin(), paths.end());
  std::string flipped = ReadFile(paths[0]);
  WriteFile(paths[1], flipped);
  flipped[flipped.size() / 2] ^= 1;
  WriteFile(paths[0], flipped);
  resize_file(paths[2], 100'000);
  remove(paths[3]);
  ExpectStream();
  Start(kGiB);
  ExpectStream();
  EXPECT_EQ(files_->fetched_bytes(), 0);
}

TEST_F(RemoteFilesTest, GivesPlacesOnlyOfSoundBlocksAndKeepsThemReadable) {
  const auto bytes_at = [](const DiskPlace& place) {
    std::string bytes(place.length, '\0');
    EXPECT_TRUE(place.file.ReadAt(place.offset, absl::MakeSpan(bytes)).ok());
    return bytes;
  };
  Start(2 * kMiB);
  ASSERT_OK_AND_ASSIGN(const DiskPlace cold,
                       file_->ImmutablePlace({100, kMiB}, Context()));
  EXPECT_FALSE(cold.file.valid());
  ExpectRead(0, 4 * kBlockBytes);

  // After a restart, the third block is damaged.
  files_.reset();
  const std::filesystem::path path =
      *std::filesystem::directory_iterator(folder_.path());
  std::string damaged = ReadFile(path);
  damaged[damaged.find(Content().substr(2 * kBlockBytes, 64))] ^= 1;
  WriteFile(path, damaged);
  Start(2 * kMiB);
  ASSERT_OK_AND_ASSIGN(const DiskPlace place,
                       file_->ImmutablePlace({100, kMiB}, Context()));
  ASSERT_EQ(place.length, 2 * kBlockBytes - 100);

  // These evict the segment, and then make another of the same name.
  for (uint64_t at = 8 * kMiB; at < 12 * kMiB; at += kMiB) ExpectRead(at, kMiB);
  EXPECT_FALSE(exists(path));
  ExpectRead(kMiB, kMiB);
  EXPECT_TRUE(bytes_at(place) == Content().substr(100, place.length));
}

// As the first release wrote them: a table of offset, length and CRC for 128
// slots, and straight after it the blocks in their order of arrival.
TEST_F(RemoteFilesTest, ReadsTheSegmentsOfTheRelease) {
  Sha256 hash;
  for (const std::string& field : {std::string("origin"), std::string("v1"),
                                   absl::StrCat(Content().size(), "/65536")}) {
    hash.UpdateField(field);
  }
  const std::string key = hash.Hex();
  std::string segment(128 * 12, '\0');
  for (const uint64_t block : {130, 128, 129}) {
    const std::string bytes = Content().substr(block * 65536, 65536);
    const uint32_t slot[] = {static_cast<uint32_t>(segment.size()), 65536,
                             Crc32c(absl::StrCat(key, block, bytes))};
    std::memcpy(&segment[block % 128 * 12], slot, sizeof(slot));
    segment += bytes;
  }
  WriteFile(folder_.path() / (key + "-1.blocks1"), segment);
  Start(kGiB);
  ExpectRead(128 * kBlockBytes, 3 * kBlockBytes);
  EXPECT_EQ(files_->fetched_bytes(), 0);
  ExpectStream();
}

TEST_F(RemoteFilesTest, ExpectsWithinItsRoomAndGivesTheMemoryBack) {
  MemoryBudget memory({.limit_bytes = 64 * kMiB});
  RemoteFiles files(DiskCache::Open(folder_.path(), 0).value(), &memory);
  file_ = files.Open({"f", "v1", Content().size(), "origin", ServeRange});
  Expectations expectations;
  EXPECT_TRUE(file_->Expect({ByteExtent{0, 6 * kMiB}}, expectations));
  EXPECT_FALSE(file_->Expect({ByteExtent{6 * kMiB, 6 * kMiB}}, expectations));
  EXPECT_EQ(memory.charged_bytes(), 6 * kMiB);
  ExpectStream(6 * kMiB);
  EXPECT_EQ(files.fetched_bytes(), 6 * kMiB);
  expectations.clear();
  EXPECT_EQ(memory.charged_bytes(), 0);
  EXPECT_TRUE(file_->Expect({ByteExtent{6 * kMiB, 6 * kMiB}}, expectations));
}

TEST_F(RemoteFilesTest, StopsWritingAFileThatOnlyEvictsItself) {
  MemoryBudget memory({.limit_bytes = kGiB});
  const auto disk = DiskCache::Open(folder_.path(), 4 * kMiB).value();
  RemoteFiles files(disk, &memory);
  const RemoteObject object = {"f", "v1", Content().size(), "origin",
                               ServeRange};
  file_ = files.Open(object);
  Expectations expectations;
  for (uint64_t at = 0; at < 16 * kMiB; at += kMiB) {
    ASSERT_TRUE(file_->Expect({ByteExtent{at, kMiB}}, expectations));
    ExpectRead(at, kMiB);
  }
  EXPECT_EQ(files.fetched_bytes(), 16 * kMiB);
  for (uint64_t at = 4 * kMiB; at < 16 * kMiB; at += kBlockBytes)
    ASSERT_FALSE(disk->Has(object.CacheKey(), at / kBlockBytes)) << at;
}

TEST_F(RemoteFilesTest, FetchingPutsBackOnTheDiskWhatIsOnlyInMemory) {
  MemoryBudget memory({.limit_bytes = kGiB});
  const auto disk = DiskCache::Open(folder_.path(), 32 * kMiB).value();
  RemoteFiles files(disk, &memory);
  const RemoteObject object = {"f", "v1", Content().size(), "origin",
                               ServeRange};
  file_ = files.Open(object);
  Expectations expectations;
  ASSERT_TRUE(file_->Expect({ByteExtent{0, kMiB}}, expectations));
  ExpectRead(0, kMiB);
  EXPECT_EQ(disk->Evict(object.CacheKey(), object.size), kMiB);
  EXPECT_TRUE(file_->Fetch({ByteExtent{0, kMiB}}, Context()).ok());
  EXPECT_EQ(disk->HeldBytes(object.CacheKey(), object.size), kMiB);
  EXPECT_EQ(files.fetched_bytes(), kMiB);
}

TEST_F(RemoteFilesTest, CarriesOnAfterEachBrokenConnection) {
  Start(kGiB, [](const RangeRequest& range, const Context&) {
    Serve(range.begin, std::min(range.end, range.begin + 100'000), range)
        .IgnoreError();
    return TransientError("dropped");
  });
  ExpectRead(12345, 2 * kMiB);
}

TEST_F(RemoteFilesTest, StaysLinearIfRangesAreIgnored) {
  Start(kGiB, [](const RangeRequest& range, const Context&) {
    return Serve(0, Content().size(), range);
  });
  ExpectRead(0, 100);
  ExpectStream();
  EXPECT_LE(files_->fetched_bytes(), 3 * Content().size());
}

TEST_F(RemoteFilesTest, ACancelledReadStopsItsDownloadAndSpoilsNoOther) {
  absl::Notification started;
  absl::Notification stopped;
  Start(kGiB, [&](const RangeRequest& range, const Context& context) {
    if (started.HasBeenNotified()) return ServeRange(range, context);
    started.Notify();
    absl::Status status = context.Sleep(absl::Minutes(2));
    stopped.Notify();
    return status;
  });
  const Context leaving(Limits(), [&] {
    return started.HasBeenNotified() ? Error(reason::kCallCancelled, "left")
                                     : absl::OkStatus();
  });
  EXPECT_THAT(file_->ReadString(0, 10, leaving),
              FailsWith(reason::kCallCancelled, "left"));
  EXPECT_TRUE(stopped.WaitForNotificationWithTimeout(absl::Minutes(1)));
  ExpectRead(0, 10);
  files_.reset();
}

}  // namespace
}  // namespace loadstone
