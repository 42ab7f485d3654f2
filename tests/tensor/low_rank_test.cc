// LowRankSum() and Normalized() against plain loops, on every dispatch target.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "core/base/limits.h"
#include "core/tensor/fill.h"
#include "core/tensor/low_rank_sum.h"
#include "core/tensor/normalized.h"
#include "core/tensor/working_type.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/tensor/dispatch_targets.h"

namespace loadstone {
namespace {

template <typename T>
struct RandomOperand {
  RandomOperand(const Shape& shape, std::mt19937& random)
      : values(*ElementCount(shape)) {
    std::uniform_real_distribution<T> uniform(-1, 1);
    for (T& value : values) value = uniform(random);
    tensor = *LazyTensor::FromBytes(
        std::string(reinterpret_cast<const char*>(values.data()),
                    values.size() * sizeof(T)),
        kWorkingTypeOf<T>, shape);
  }

  std::vector<T> values;
  std::optional<LazyTensor> tensor;
};

// Reads `tensor` in ranges of random lengths.
template <typename T>
std::vector<T> ReadInPieces(const LazyTensor& tensor, std::mt19937& random) {
  std::vector<T> values(tensor.element_count());
  char* const bytes = reinterpret_cast<char*>(values.data());
  const size_t size = tensor.size_bytes();
  for (size_t at = 0, length = 0; at < size; at += length) {
    length = std::min(size - at, 1 + random() % (size / 2 + 1));
    EXPECT_TRUE(Fill(tensor, at, {bytes + at, length}, Context()).ok());
  }
  return values;
}

template <typename T>
void CheckLowRankSum(int64_t batches, int64_t rows, int64_t rank,
                     int64_t columns) {
  SCOPED_TRACE(ShapeText({batches, rows, rank, columns}));
  std::mt19937 random(rows);
  const RandomOperand<T> weight({batches, rows, columns}, random);
  const RandomOperand<T> left({batches, rows, rank}, random);
  const RandomOperand<T> right({batches, rank, columns}, random);
  const T scale = 0.3;
  std::vector<T> wanted = weight.values;
  for (int64_t row = 0; row < batches * rows; ++row) {
    const T* const matrix = &right.values[row / rows * rank * columns];
    for (int64_t column = 0; column < columns; ++column) {
      // Each product is stored, so that no compiler fuses it with the sum.
      T sum = 0;
      for (int64_t k = 0; k < rank; ++k) {
        const volatile T term =
            left.values[row * rank + k] * matrix[k * columns + column];
        sum += term;
      }
      const volatile T delta = sum * scale;
      wanted[row * columns + column] += delta;
    }
  }
  ForEachDispatchTarget([&] {
    const auto sum = LowRankSum(
        *weight.tensor, {*left.tensor, *right.tensor, 0.3}, kWorkingTypeOf<T>);
    ASSERT_TRUE(sum.ok()) << sum.status();
    EXPECT_TRUE(ReadInPieces<T>(*sum, random) == wanted);
  });
}

TEST(LowRankSumTest, GivesTheSameBitsOnEveryTargetAndInAnyRange) {
  CheckLowRankSum<float>(1, 1, 1, 1);
  CheckLowRankSum<float>(3, 7, 5, 37);
  CheckLowRankSum<float>(1, 70, 16, 1000);
  CheckLowRankSum<float>(1, 2, 3, 140'001);
  // Each factor takes several blocks.
  CheckLowRankSum<float>(1, 37, 8000, 41);
  CheckLowRankSum<double>(2, 9, 3, 50);
}

TEST(LowRankSumTest, IsEqualOnlyForTheSameScaleAndRounding) {
  std::mt19937 random(0);
  const LazyTensor factor = *RandomOperand<float>({1, 2, 2}, random).tensor;
  const LazyTensor weight = *factor.Cast(DATA_TYPE_BF16);
  const auto sum = [&](double scale, bool rounded) {
    return *LowRankSum(weight, {factor, factor, scale, rounded}, DATA_TYPE_F32);
  };
  EXPECT_TRUE(sum(1, false) == sum(1, false));
  EXPECT_FALSE(sum(1, false) == sum(1.0000001, false));
  EXPECT_FALSE(sum(1, false) == sum(1, true));
}

TEST(NormalizedTest, ScalesEachChannelAlikeInAnyRange) {
  // Channels are the middle axis: rows, columns, in between, and the whole.
  const Shape shapes[] = {{1, 300, 257},
                          {20, 5000, 1},
                          {700, 31, 3},
                          {3, 1, 30'000},
                          {2, 2, 70'001}};
  for (const Shape& shape : shapes) {
    SCOPED_TRACE(ShapeText(shape));
    std::mt19937 random(shape[0]);
    const RandomOperand<float> direction(shape, random);
    const RandomOperand<float> magnitudes({shape[1]}, random);
    const auto channel_of = [&](size_t i) { return i / shape[2] % shape[1]; };
    std::vector<double> squares(shape[1]);
    for (size_t i = 0; i < direction.values.size(); ++i)
      squares[channel_of(i)] += std::pow(direction.values[i], 2.0);
    // Each tensor keeps its norms, so each read gets a new one.
    const auto read = [&] {
      return ReadInPieces<float>(
          *Normalized(*direction.tensor, *magnitudes.tensor, shape[2],
                      DATA_TYPE_F32),
          random);
    };
    const std::vector<float> found = read();
    for (size_t i = 0; i < found.size(); ++i) {
      const double wanted = direction.values[i] *
                            magnitudes.values[channel_of(i)] /
                            std::sqrt(squares[channel_of(i)]);
      ASSERT_NEAR(found[i], wanted, 3e-7 * std::abs(wanted)) << i;
    }
    ForEachDispatchTarget([&] { EXPECT_TRUE(read() == found); });
  }
}

// Gives zeros, and counts the bytes that are read.
class CountedZeros final : public ByteFile {
 public:
  const std::string& name() const override { return name_; }
  uint64_t size() const override { return kGiB; }
  const std::string& identity() const override { return name_; }

  mutable uint64_t bytes_read = 0;

 private:
  absl::Status ReadChecked(absl::Span<const ReadRange> ranges,
                           const Context&) const override {
    for (const ReadRange& range : ranges) {
      std::memset(range.destination.data(), 0, range.destination.size());
      bytes_read += range.destination.size();
    }
    return absl::OkStatus();
  }

  const std::string name_ = "zeros";
};

TEST(NormalizedTest, ReadsItsDirectionTwiceAlongAnyAxis) {
  constexpr int64_t kExtent = 64;
  std::mt19937 random(0);
  const RandomOperand<float> magnitudes({kExtent}, random);
  for (const int64_t run : {int64_t{1}, kExtent, kExtent * kExtent}) {
    const auto file = std::make_shared<CountedZeros>();
    const LazyTensor direction = *LazyTensor::Stored(
        file, 0, DATA_TYPE_F32, {kExtent, kExtent, kExtent});
    const LazyTensor weight =
        *Normalized(direction, *magnitudes.tensor, run, DATA_TYPE_F32);
    std::string piece(4096, '\0');
    for (size_t at = 0; at < weight.size_bytes(); at += piece.size())
      ASSERT_TRUE(Fill(weight, at, absl::MakeSpan(piece), Context()).ok());
    EXPECT_EQ(file->bytes_read, 2 * direction.size_bytes()) << run;
  }
}

}  // namespace
}  // namespace loadstone
