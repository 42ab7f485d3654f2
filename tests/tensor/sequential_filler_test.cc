#include "core/tensor/sequential_filler.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "tests/support/status_matchers.h"
#include "tests/tensor/recording_file.h"

namespace loadstone {
namespace {

// Each four bytes are their own number, from `first` on.
std::shared_ptr<RecordingFile> CountingFile(uint32_t count,
                                            uint32_t first = 0) {
  std::vector<uint32_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return std::make_shared<RecordingFile>(std::string(
      reinterpret_cast<const char*>(numbers.data()), count * sizeof(uint32_t)));
}

class SequentialFillerTest : public testing::Test {
 protected:
  static constexpr int64_t kRows = 1000;
  static constexpr int64_t kColumns = 1100;

  // Returns the elements [first, first + count) of a tensor of U32.
  std::vector<uint32_t> Numbers(const LazyTensor& tensor, uint64_t first,
                                uint64_t count) {
    std::vector<uint32_t> numbers(count);
    EXPECT_OK(
        filler_.Fill(tensor, 4 * first, tensor.size_bytes(),
                     {reinterpret_cast<char*>(numbers.data()), 4 * count}));
    return numbers;
  }

  // Checks a piece of the transposition of a matrix that counts from `base`.
  void ExpectTransposed(const LazyTensor& tensor, uint32_t base, uint64_t first,
                        uint64_t count) {
    std::vector<uint32_t> expected(count);
    for (uint64_t i = first; i < first + count; ++i) {
      expected[i - first] = base + i % kRows * kColumns + i / kRows;
    }
    EXPECT_TRUE(Numbers(tensor, first, count) == expected) << "at " << first;
  }

  static LazyTensor Transposed(const FilePtr& file) {
    return *LazyTensor::Stored(file, 0, DATA_TYPE_U32, {kRows, kColumns})
                ->Permute({1, 0});
  }

  const Context context_;
  BandPool bands_{3 * kMiB, /*cores=*/2, absl::ZeroDuration()};
  SequentialFiller filler_{bands_, context_};
};

TEST_F(SequentialFillerTest, ReadsATransposedMatrixOnceForEachBand) {
  const auto file = CountingFile(kRows * kColumns);
  const LazyTensor tensor = Transposed(file);
  constexpr int64_t kStep = 30'011;
  for (int64_t at = 7; at < kRows * kColumns; at += kStep) {
    ExpectTransposed(tensor, 0, at, std::min(kStep, kRows * kColumns - at));
  }
  EXPECT_FALSE(filler_.holds_band());
  EXPECT_LT(file->bytes_read(), 2 * file->size());
  EXPECT_LT(file->calls(), 20);
}

TEST_F(SequentialFillerTest, ABandServesOnlyWhatFollowsInItsOwnTensor) {
  const LazyTensor first = Transposed(CountingFile(kRows * kColumns));
  const LazyTensor second = Transposed(CountingFile(kRows * kColumns, 5));
  ExpectTransposed(first, 0, 0, 100);
  ASSERT_TRUE(filler_.holds_band());
  ExpectTransposed(second, 5, 100, 100);
  ExpectTransposed(second, 5, 300, 100);
  ExpectTransposed(second, 5, 0, 100);
}

TEST_F(SequentialFillerTest, ASlowConsumerLosesItsBandButNoBytes) {
  const LazyTensor tensor = Transposed(CountingFile(kRows * kColumns));
  ExpectTransposed(tensor, 0, 0, 100);
  for (int i = 0; i < 3; ++i) filler_.NoteWait(SequentialFiller::kPatience / 2);
  EXPECT_TRUE(filler_.holds_band()) << "nobody else wants it";
  filler_.NoteWait(SequentialFiller::kPatience);
  EXPECT_FALSE(filler_.holds_band());
  {
    const BandPool::Band all = bands_.Take(kTiB, context_).value();
    ASSERT_EQ(all.size, 3 * kMiB);
    ExpectTransposed(tensor, 0, 100, 5000);
    EXPECT_FALSE(filler_.holds_band());
  }
  ExpectTransposed(tensor, 0, 5100, 100);
  EXPECT_EQ(bands_.Take(BandPool::kSmallestBytes, context_)->size,
            BandPool::kSmallestBytes)
      << "its next band is as large as the last";
}

TEST_F(SequentialFillerTest, PausesNeverShrinkBandsToNoUse) {
  const LazyTensor tensor = Transposed(CountingFile(kRows * kColumns));
  for (int pause = 0; pause < 8; ++pause) {
    ExpectTransposed(tensor, 0, 0, 100);
    filler_.NoteWait(SequentialFiller::kPatience);
  }
  ExpectTransposed(tensor, 0, 0, BandPool::kSmallestBytes / 4 + 1);
  EXPECT_TRUE(filler_.holds_band());
}

TEST_F(SequentialFillerTest, SmallNeighboursShareTheirReads) {
  constexpr uint32_t kCount = 2000;
  const auto file = CountingFile(kCount * 10);
  for (uint32_t i = 0; i < kCount; ++i) {
    const LazyTensor stored =
        LazyTensor::Stored(file, i * 40, DATA_TYPE_U32, {2, 2}).value();
    const uint32_t n = i * 10;
    if (i % 2 == 0) {
      ASSERT_EQ(Numbers(stored, 0, 4), (std::vector{n, n + 1, n + 2, n + 3}));
    } else {
      ASSERT_EQ(Numbers(*stored.Permute({1, 0}), 0, 4),
                (std::vector{n, n + 2, n + 1, n + 3}));
    }
  }
  EXPECT_LT(file->calls(), 20);
}

TEST_F(SequentialFillerTest, ScatteredReadsOfTwoFilesStayRightAndSmall) {
  constexpr uint32_t kCount = 100'000;
  const std::shared_ptr<RecordingFile> files[] = {CountingFile(kCount),
                                                  CountingFile(kCount, kCount)};
  std::mt19937 random(1);
  uint64_t asked = 0;
  for (uint32_t round = 0, at = 0, which = 0; round < 5000; ++round) {
    if (random() % 4 == 0) at = random();
    if (random() % 4 == 0) which = 1 - which;
    at %= kCount;
    std::vector<uint32_t> expected(
        std::min<uint32_t>(1 + random() % 50, kCount - at));
    std::iota(expected.begin(), expected.end(), which * kCount + at);
    const LazyTensor all =
        LazyTensor::Stored(files[which], 0, DATA_TYPE_U32, {kCount}).value();
    ASSERT_EQ(Numbers(all, at, expected.size()), expected);
    at += expected.size() + random() % 5 - 2;
    asked += 4 * expected.size();
  }
  EXPECT_LT(files[0]->bytes_read() + files[1]->bytes_read(), 4 * asked);
}

}  // namespace
}  // namespace loadstone
