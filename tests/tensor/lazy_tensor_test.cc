#include "core/tensor/lazy_tensor.h"

#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "core/tensor/fill.h"
#include "tests/support/status_matchers.h"
#include "tests/tensor/recording_file.h"

namespace loadstone {
namespace {

template <typename T>
std::string BytesOf(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()),
          values.size() * sizeof(T)};
}

template <typename T>
LazyTensor Make(DataType type, Shape shape, const std::vector<T>& values) {
  return LazyTensor::Stored(std::make_shared<RecordingFile>(BytesOf(values)), 0,
                            type, std::move(shape))
      .value();
}

LazyTensor Matrix() {
  return Make<int32_t>(DATA_TYPE_I32, {2, 3}, {0, 1, 70'000, 3, 4, 5});
}

std::string Filled(const absl::StatusOr<LazyTensor>& tensor) {
  return FillString(tensor.value(), {}).value();
}

TEST(LazyTensorTest, RefusesWhatCannotBeMade) {
  constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
  const LazyTensor m = Matrix();
  const LazyTensor huge = m.Strided({int64_t{1} << 55}, {0}, 0).value();
  const Reason malformed = reason::kFileMalformed;
  const Reason step = reason::kStepNotApplicable;
  const struct {
    absl::StatusOr<LazyTensor> result;
    Reason reason;
    std::string words;
  } cases[] = {
      {LazyTensor::Stored(MakeMemoryFile("f", "abcd"), 1, DATA_TYPE_F32, {}),
       reason::kFileTruncated, "4 are needed at offset 1"},
      {LazyTensor::FromBytes("abc", DATA_TYPE_U8, {2}), malformed, "takes 2"},
      {m.Strided({2, 3}, {3, 1}, 1), malformed, "at offset 1"},
      {m.Strided({2}, {-1}, 1), malformed, "strides [-1]"},
      {m.Strided({2}, {}, 0), malformed, "strides []"},
      {m.Strided({3}, {kMost}, 0), malformed, "does not lie within"},
      {m.Strided({2}, {kMost}, kMost), malformed, "does not lie within"},
      {m.Permute({0, 0}), step, "axes [0, 0]"},
      {m.Permute({1, 0, 2}), step, "axes [1, 0, 2]"},
      {m.Reshape({4}), step, "do not make the shape [4]"},
      {m.Slice(2, 0, 1), step, "no axis 2"},
      {m.Slice(1, 2, 4), step, "[2, 4)"},
      {m.Cast(DATA_TYPE_C64), step, "I32 cannot be cast to C64"},
      {m.Cast(DATA_TYPE_STRING), step, "cannot be cast to STRING"},
      {m.Cast(DATA_TYPE_BOOL)->Negated(), step, "BOOL cannot be negated"},
      {LazyTensor::Concat({}, 0), step, "no tensors"},
      {LazyTensor::Concat({m, *m.Permute({1, 0})}, 0), step, "and [3, 2]"},
      {LazyTensor::Concat({m, *m.Cast(DATA_TYPE_F32)}, 0), step, "I32 and F32"},
      {LazyTensor::Concat({huge, huge}, 0), step, "overflows"},
  };
  for (const auto& c : cases) {
    EXPECT_THAT(c.result, FailsWith(c.reason, c.words));
  }
  char byte = 0;
  EXPECT_THAT(Fill(m, 24, {&byte, 1}, {}),
              FailsWith(reason::kRangeOutOfBounds, "24 bytes"));
}

TEST(LazyTensorTest, ConvertsComplexAndSignedElements) {
  const LazyTensor z = Make<float>(DATA_TYPE_C64, {2}, {1, 2, -3, 0});
  EXPECT_EQ(Filled(z.Conjugated()), BytesOf<float>({1, -2, -3, -0.0}));
  EXPECT_EQ(Filled(z.Negated()), BytesOf<float>({-1, -2, 3, -0.0}));
  EXPECT_EQ(Filled(z.Cast(DATA_TYPE_C128)), BytesOf<double>({1, 2, -3, 0}));
  EXPECT_EQ(Filled(z.Cast(DATA_TYPE_C128)->Cast(DATA_TYPE_C64)), Filled(z));
  EXPECT_EQ(
      Filled(
          LazyTensor::FromBytes("abcdefgh", DATA_TYPE_C64, {})->ByteSwapped()),
      "dcbahgfe");
  EXPECT_EQ(Filled(Make<int16_t>(DATA_TYPE_I16, {2}, {5, -32768}).Negated()),
            BytesOf<int16_t>({-5, -32768}));
}

TEST(LazyTensorTest, OnlyValuesThatAreAskedForCanFailACast) {
  const LazyTensor cast = Matrix().Cast(DATA_TYPE_I16).value();
  EXPECT_THAT(
      FillString(cast, {}),
      FailsWith(reason::kValueOutOfRange, "I16 cannot hold the value 70000"));
  EXPECT_EQ(Filled(cast.Slice(1, 0, 2)), BytesOf<int16_t>({0, 1, 3, 4}));
}

TEST(LazyTensorTest, StepsThatUndoEachOtherGiveAnEqualTensor) {
  const LazyTensor m = Matrix();
  const LazyTensor t = m.Permute({1, 0}).value();
  const LazyTensor cast = m.Cast(DATA_TYPE_F32).value();
  const struct {
    absl::StatusOr<LazyTensor> a, b;
  } cases[] = {
      {t.Permute({1, 0}), m},
      {m.Reshape({6})->Reshape({2, 3}), m},
      {m.Strided({3, 2}, {1, 3}, 0), t},
      {cast.Permute({1, 0}), t.Cast(DATA_TYPE_F32)},
      {LazyTensor::Concat({Matrix(), m}, 1)->Slice(1, 3, 6), m},
  };
  for (const auto& c : cases) {
    EXPECT_TRUE(c.a.value() == c.b.value());
    EXPECT_EQ(c.a->Hash(), c.b->Hash());
  }
  EXPECT_FALSE(m == Matrix());
  EXPECT_FALSE(m == *m.Reshape({3, 2}));
  EXPECT_FALSE(t == *m.Reshape({3, 2}));
  EXPECT_FALSE(*m.Slice(1, 0, 1) == *m.Slice(1, 1, 2));
  EXPECT_FALSE(*m.Negated() == *m.ByteSwapped());
  EXPECT_FALSE(*LazyTensor::Concat({m, m}, 0)->Reshape({12}) ==
               *LazyTensor::Concat({m, m}, 1)->Reshape({12}));
}

TEST(LazyTensorTest, ARankReadsOnlyItsOwnBytesInFewCalls) {
  const Shape shape = {64, 4096};
  const auto file =
      std::make_shared<RecordingFile>(std::string(64 * 4096 * 4, '\0'));
  const LazyTensor m =
      LazyTensor::Stored(file, 0, DATA_TYPE_F32, shape).value();
  const LazyTensor fused = LazyTensor::Concat({m, m}, 0).value();
  const absl::StatusOr<LazyTensor> ranks[] = {
      m.Slice(1, 1024, 2048),
      m.Slice(1, 1024, 1100),
      fused.Slice(1, 0, 512),
      fused.Cast(DATA_TYPE_BF16)->Permute({1, 0})->Slice(0, 512, 1024),
      // Rotary interleaving, then a slice of rows.
      fused.Reshape({4, 16, 2, 4096})
          ->Permute({0, 2, 1, 3})
          ->Reshape({128, 4096})
          ->Slice(0, 20, 50),
  };
  for (const auto& rank : ranks) {
    const uint64_t bytes_before = file->bytes_read();
    const uint64_t calls_before = file->calls();
    Filled(rank);
    EXPECT_EQ(file->bytes_read() - bytes_before, rank->element_count() * 4);
    EXPECT_LE(file->calls() - calls_before, 2);
  }
}

TEST(LazyTensorTest, PrefersBandsOfWholeRowsOnlyIfTransposed) {
  const auto file = std::make_shared<RecordingFile>(std::string(50'000, '\0'));
  const LazyTensor m =
      LazyTensor::Stored(file, 0, DATA_TYPE_U8, {5, 10'000}).value();
  EXPECT_EQ(PreferredFillBytes(m, 0, kMiB), 0);
  EXPECT_EQ(PreferredFillBytes(*m.Slice(1, 0, 100), 0, kMiB), 0);
  constexpr uint64_t kRowBytes = 5 * sizeof(float);
  const LazyTensor t = m.Permute({1, 0})->Cast(DATA_TYPE_F32).value();
  for (const uint64_t offset : {0, 1, 7, 20, 33'333}) {
    for (const uint64_t most : {20, 99, 5000, 100'000}) {
      const uint64_t band = PreferredFillBytes(t, offset, most);
      EXPECT_GT(band, 0);
      EXPECT_LE(band, most);
      EXPECT_EQ((offset + band) % kRowBytes, 0) << offset << " " << most;
    }
  }
  EXPECT_EQ(PreferredFillBytes(t, t.size_bytes() - 30, kMiB), 30);
  EXPECT_EQ(PreferredFillBytes(t, 0, 7), 7);
}

// Each round swaps two halves through a join of two copies, so there are
// 2^rounds paths to the stored bytes.
absl::StatusOr<LazyTensor> Rotate(LazyTensor tensor, int rounds) {
  for (int i = 0; i < rounds; ++i) {
    ASSIGN_OR_RETURN(tensor, LazyTensor::Concat({tensor, tensor}, 0));
    ASSIGN_OR_RETURN(tensor, tensor.Slice(0, 1, 8));
  }
  return tensor;
}

TEST(LazyTensorTest, DeepSharedRecipesTakeLinearWork) {
  const LazyTensor text = *LazyTensor::FromBytes("abcdefg", DATA_TYPE_U8, {7});
  ASSERT_OK_AND_ASSIGN(const LazyTensor deep, Rotate(text, 500));
  EXPECT_EQ(Filled(deep), "defgabc");
  EXPECT_TRUE(deep == Rotate(text, 500).value());
  EXPECT_FALSE(deep == Rotate(text, 499).value());
  EXPECT_THAT(Rotate(text, 5'000),
              FailsWith(reason::kLimitExceeded, "nested operations"));
}

TEST(LazyTensorTest, ReadsTheEndOfAHugeJoinOfCopies) {
  LazyTensor tensor = *LazyTensor::FromBytes("ab", DATA_TYPE_U8, {2});
  for (int i = 0; i < 50; ++i)
    tensor = *LazyTensor::Concat({tensor, tensor}, 0);
  std::string end(5, ' ');
  ASSERT_OK(Fill(tensor, tensor.size_bytes() - 5, absl::MakeSpan(end), {}));
  EXPECT_EQ(end, "babab");
}

TEST(LazyTensorTest, StopsWhenTheCallerLeaves) {
  const Context gone({}, [] { return Error(reason::kCallCancelled, "gone"); });
  const LazyTensor byte = *LazyTensor::FromBytes("a", DATA_TYPE_U8, {});
  EXPECT_THAT(FillString(*byte.Strided({1000}, {0}, 0), gone),
              FailsWith(reason::kCallCancelled, "gone"));
}

}  // namespace
}  // namespace loadstone
