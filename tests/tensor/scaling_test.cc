#include "core/tensor/kernels/scaling.h"

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "tests/tensor/dispatch_targets.h"

namespace loadstone::kernels {
namespace {

constexpr float kEndless = std::numeric_limits<float>::infinity();
constexpr float kNoNumber = std::numeric_limits<float>::quiet_NaN();

// Ordinary values, with the odd ones at places that vary with `count`.
std::vector<float> MixedValues(size_t count) {
  std::mt19937 random(count);
  std::normal_distribution<float> normal;
  const float odd[] = {0.0F, -0.0F, 1e-42F, -3e38F, kEndless, -kNoNumber};
  std::vector<float> values(count);
  for (float& value : values) {
    value = random() % 8 == 0 ? odd[random() % 6] : normal(random);
  }
  return values;
}

uint64_t ExpectedBits(double value) {
  return std::bit_cast<uint64_t>(std::isnan(value) ? kNoNumber : value);
}

template <typename T>
void ExpectScaled(size_t count, T factor, T offset) {
  const std::vector<float> before = MixedValues(count);
  std::vector<T> values(before.begin(), before.end());
  ScaleAndOffset(values.data(), count, factor, offset);
  for (size_t i = 0; i < count; ++i) {
    // Keeps the compiler from fusing the two operations.
    const volatile T product = before[i] * factor;
    EXPECT_EQ(std::bit_cast<uint64_t>(double{values[i]}),
              ExpectedBits(product + offset));
  }
}

TEST(ScalingTest, RoundsTheProductAndThenTheSum) {
  ForEachDispatchTarget([] {
    for (size_t count = 0; count < 40; ++count) {
      ExpectScaled(count, 1.1F, 0.7F);
      ExpectScaled(count, 0.0F, -0.0F);
      ExpectScaled(count, 1.1, 0.7);
    }
  });
}

TEST(ScalingTest, DividesExactly) {
  ForEachDispatchTarget([] {
    for (size_t count = 0; count < 40; ++count) {
      for (const float divisor : {0.3F, kEndless}) {
        const std::vector<float> before = MixedValues(count);
        std::vector<float> values = before;
        DivideBy(values.data(), count, divisor);
        for (size_t i = 0; i < count; ++i) {
          EXPECT_EQ(std::bit_cast<uint64_t>(double{values[i]}),
                    ExpectedBits(before[i] / divisor));
        }
      }
    }
  });
}

TEST(ScalingTest, FindsTheLargestMagnitudeAtAnyPlace) {
  ForEachDispatchTarget([] {
    for (size_t place = 0; place < 21; ++place) {
      std::vector<float> values(21, 1.5F);
      values[place] = -2;
      EXPECT_EQ(LargestMagnitude(values.data(), 21, 0), 2);
      EXPECT_EQ(LargestMagnitude(values.data(), 21, 3), 3);
      EXPECT_TRUE(std::isnan(LargestMagnitude(values.data(), 21, kNoNumber)));
      values[place] = -kEndless;
      EXPECT_EQ(LargestMagnitude(values.data(), 21, 0), kEndless);
      values[20 - place] = -kNoNumber;
      EXPECT_TRUE(std::isnan(LargestMagnitude(values.data(), 21, 0)));
    }
  });
}

}  // namespace
}  // namespace loadstone::kernels
