#include "core/tensor/kernels/scaled_codes.h"

#include <bit>
#include <cmath>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/tensor/kernels/words.h"
#include "tests/tensor/dispatch_targets.h"

namespace loadstone::kernels {
namespace {

class ScaledCodesTest : public testing::Test {
 protected:
  static constexpr size_t kCount = 301;

  ScaledCodesTest() {
    for (size_t i = 0; i < kCount; ++i) {
      std::uniform_real_distribution<float> real(-3, 3);
      words_.push_back(random_());
      scales_.push_back(real(random_));
      zeros_.push_back(real(random_));
      biases_.push_back(real(random_));
    }
  }

  const uint8_t* bytes() const {
    return reinterpret_cast<const uint8_t*>(words_.data());
  }

  // Blocks that are shorter and longer than a vector, and that start mid-row.
  std::vector<RowFactors> Layouts(bool affine) const {
    std::vector<RowFactors> layouts;
    for (const size_t block : {2, 18, 128, 1000}) {
      layouts.push_back({scales_.data(), affine ? zeros_.data() : nullptr,
                         affine ? biases_.data() : nullptr, block, block - 2});
    }
    return layouts;
  }

  static float Scaled(float value, const RowFactors& factors, size_t index) {
    const size_t block = (index + factors.phase) / factors.block;
    if (factors.zeros == nullptr) return value * factors.scales[block];
    // Storing the product keeps it from being fused with the sum.
    const volatile float product =
        (value - factors.zeros[block]) * factors.scales[block];
    return product + factors.biases[block];
  }

  // `run` gets memory that is not aligned, and must write nothing past its end.
  static void Check(size_t count, absl::FunctionRef<void(char*)> run,
                    absl::FunctionRef<float(size_t)> wanted) {
    ForEachDispatchTarget([&] {
      std::string out(1 + count * sizeof(float) + 32, '#');
      run(&out[1]);
      for (size_t i = 0; i < count; ++i) {
        const auto found = LoadAt<float>(&out[1], i);
        if (std::isnan(found) && std::isnan(wanted(i))) continue;
        ASSERT_EQ(std::bit_cast<uint32_t>(found),
                  std::bit_cast<uint32_t>(wanted(i)))
            << "element " << i;
      }
      EXPECT_EQ(out.substr(out.size() - 32), std::string(32, '#'));
    });
  }

  std::mt19937 random_;
  std::vector<uint32_t> words_;
  std::vector<float> scales_;
  std::vector<float> zeros_;
  std::vector<float> biases_;
};

float E4M3Value(uint8_t code) {
  const int exponent = code >> 3 & 15;
  const int mantissa = code & 7;
  if (exponent == 15 && mantissa == 7) return NAN;
  const float magnitude =
      exponent == 0
          ? std::ldexp(static_cast<float>(mantissa), -9)
          : std::ldexp(static_cast<float>(8 + mantissa), exponent - 10);
  return code >= 128 ? -magnitude : magnitude;
}

TEST_F(ScaledCodesTest, EveryE4M3Code) {
  for (const bool with_nan : {false, true}) {
    std::vector<uint8_t> codes;
    for (int i = 0; codes.size() < kCount; ++i) {
      if (with_nan || i % 128 != 127) codes.push_back(i);
    }
    for (const RowFactors& factors : Layouts(/*affine=*/false)) {
      Check(
          kCount,
          [&](char* out) { ScaleE4M3(codes.data(), kCount, factors, out); },
          [&](size_t i) { return Scaled(E4M3Value(codes[i]), factors, i); });
    }
  }
}

TEST_F(ScaledCodesTest, FloatsAndNibbles) {
  std::vector<float> table(scales_.rbegin(), scales_.rend());
  table[8] = -0.0F;
  for (const bool affine : {false, true}) {
    for (const RowFactors& factors : Layouts(affine)) {
      Check(
          kCount,
          [&](char* out) { ScaleFloats(table.data(), kCount, factors, out); },
          [&](size_t i) { return Scaled(table[i], factors, i); });
      for (const bool high_first : {false, true}) {
        Check(
            kCount,
            [&](char* out) {
              ScaleNibbles(bytes(), high_first, table.data(), kCount, factors,
                           out);
            },
            [&](size_t i) {
              const bool is_high = (i % 2 == 1) != high_first;
              const uint8_t byte = bytes()[i / 2];
              return Scaled(table[is_high ? byte / 16 : byte % 16], factors, i);
            });
      }
    }
  }
}

TEST_F(ScaledCodesTest, NibblesToSixteenBits) {
  constexpr size_t kCodes = 288;
  const std::vector<uint16_t> tables(words_.rbegin(), words_.rend());
  for (const size_t block : {32, 128, 1024}) {
    std::vector<uint16_t> wanted(kCodes + 16);
    for (size_t i = 0; i < kCodes; ++i) {
      wanted[i] = tables[i / block * 16 + (words_[i / 8] >> (i % 8 * 4)) % 16];
    }
    ForEachDispatchTarget([&] {
      std::vector<uint16_t> found(wanted.size());
      LookUpNibbles(bytes(), tables.data(), block, kCodes,
                    reinterpret_cast<char*>(found.data()));
      EXPECT_EQ(found, wanted);
    });
  }
}

TEST_F(ScaledCodesTest, FieldsOfWords) {
  const auto centered = [&](uint32_t code, size_t i) {
    return (static_cast<float>(code) - zeros_[i]) * scales_[i];
  };
  for (const int bits : {2, 3, 4, 8}) {
    for (const int shift : {0, bits, 32 - bits}) {
      Check(
          kCount,
          [&](char* out) {
            ScaleFieldOfWords(words_.data(), shift, bits, zeros_.data(),
                              scales_.data(), kCount, out);
          },
          [&](size_t i) {
            return centered((words_[i] >> shift) % (1U << bits), i);
          });
    }
  }
  Check(
      296,
      [&](char* out) {
        ScaleInterleavedNibbles(words_.data(), zeros_.data(), scales_.data(),
                                296, out);
      },
      [&](size_t i) {
        const size_t nibble = i % 8 / 2 + i % 2 * 4;
        return centered((words_[i / 8] >> (4 * nibble)) % 16, i);
      });
}

}  // namespace
}  // namespace loadstone::kernels
