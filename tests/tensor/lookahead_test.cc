#include "core/tensor/lookahead.h"

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "core/tensor/computation.h"
#include "core/tensor/prefetch.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace loadstone {
namespace {

using ::testing::ElementsAre;
using ::testing::Pair;

// Stretches of a file, as where each begins and ends in MiB.
using Stretches = std::vector<std::pair<double, double>>;

Stretches Merged(std::vector<ByteExtent> extents) {
  std::ranges::sort(extents, {}, &ByteExtent::offset);
  Stretches merged;
  for (const ByteExtent& extent : extents) {
    const double begin = static_cast<double>(extent.offset) / kMiB;
    const double end = begin + static_cast<double>(extent.length) / kMiB;
    if (merged.empty() || merged.back().second < begin)
      merged.emplace_back(begin, end);
    merged.back().second = std::max(merged.back().second, end);
  }
  return merged;
}

// Notes what it is told, and cannot be read.
class ToldFile final : public ByteFile {
 public:
  const std::string& name() const override { return name_; }
  uint64_t size() const override { return 2 * kGiB; }
  const std::string& identity() const override { return name_; }
  bool is_remote() const override { return true; }

  bool Expect(absl::Span<const ByteExtent> extents,
              Expectations&) const override {
    if (has_room)
      expected.insert(expected.end(), extents.begin(), extents.end());
    return has_room;
  }
  absl::Status Fetch(absl::Span<const ByteExtent> extents,
                     const Context&) const override {
    fetched.insert(fetched.end(), extents.begin(), extents.end());
    return absl::OkStatus();
  }

  bool has_room = true;
  mutable std::vector<ByteExtent> expected;
  mutable std::vector<ByteExtent> fetched;

 private:
  absl::Status ReadChecked(absl::Span<const ReadRange>,
                           const Context&) const override {
    return absl::InternalError("a byte was read");
  }

  const std::string name_ = "told";
};

class NeverComputed final : public Computation {
 public:
  using Computation::Computation;

  absl::Status Compute(const Tile&, TileMemory&, char*) const override {
    return absl::InternalError("a tile was computed");
  }
};

class LookaheadTest : public testing::Test {
 protected:
  // Rows of one MiB.
  LazyTensor Rows(uint64_t first, int64_t count) const {
    return *LazyTensor::Stored(file_, first * kMiB, DATA_TYPE_U8,
                               {count, kMiB});
  }
  // Of 16 rows, made from the file's rows 100 to 108 and 200 to 204.
  LazyTensor Computed() const {
    return *LazyTensor::Computed(
        std::make_shared<NeverComputed>(
            Computation::Description{.formula = "never",
                                     .inputs = {Rows(100, 8), Rows(200, 4)},
                                     .dtype = DATA_TYPE_U8,
                                     .rows = 16,
                                     .columns = kMiB}),
        {16, kMiB});
  }
  void Add(const LazyTensor& tensor) {
    lookahead_.Add(tensor, 0, tensor.size_bytes());
  }

  const std::shared_ptr<ToldFile> file_ = std::make_shared<ToldFile>();
  const Context context_;
  Lookahead lookahead_{context_};
};

TEST_F(LookaheadTest, StaysAWindowAheadInTheOrderOfTheStream) {
  Add(Rows(1000, 100));
  Add(Rows(0, 500));
  lookahead_.MoveTo(0);
  EXPECT_THAT(
      Merged(file_->expected),
      ElementsAre(Pair(0, testing::DoubleNear(156, 4)), Pair(1000, 1100)));
  lookahead_.MoveTo(200 * kMiB);
  EXPECT_NEAR(Merged(file_->expected).rbegin()[1].second, 356, 8);
}

TEST_F(LookaheadTest, TriesAgainOnceThereIsRoom) {
  Add(Rows(0, 8));
  file_->has_room = false;
  lookahead_.MoveTo(0);
  file_->has_room = true;
  lookahead_.MoveTo(2 * kMiB);
  EXPECT_THAT(Merged(file_->expected), ElementsAre(Pair(2, 8)));
}

TEST_F(LookaheadTest, SkipsWhatSlicesSkip) {
  Add(*Rows(0, 2).Slice(1, kMiB / 2, kMiB)->Cast(DATA_TYPE_F32));
  Add(*Computed().Slice(0, 8, 16));
  lookahead_.MoveTo(0);
  EXPECT_THAT(
      Merged(file_->expected),
      ElementsAre(Pair(0.5, 1), Pair(1.5, 2), Pair(104, 108), Pair(202, 204)));
}

TEST_F(LookaheadTest, ExpectsAllOfATransposedTensorOnce) {
  Add(*Rows(0, 300).Permute({1, 0}));
  lookahead_.MoveTo(0);
  EXPECT_THAT(Merged(file_->expected), ElementsAre(Pair(0, 300)));
  file_->expected.clear();
  lookahead_.MoveTo(150 * kMiB);
  EXPECT_TRUE(file_->expected.empty());
}

TEST_F(LookaheadTest, APrefetchTakesAllOfAComputationsInputsAndReadsNothing) {
  const std::vector<NamedTensor> tensors = {
      {"computed", *Computed().Slice(0, 15, 16)},
      {"joined", *LazyTensor::Concat({Rows(7, 1), Rows(3, 2)}, 0)}};
  EXPECT_EQ(Prefetch(
                tensors, [](uint64_t) { return absl::OkStatus(); }, context_),
            absl::OkStatus());
  EXPECT_THAT(
      Merged(file_->fetched),
      ElementsAre(Pair(3, 5), Pair(7, 8), Pair(100, 108), Pair(200, 204)));
}

}  // namespace
}  // namespace loadstone
