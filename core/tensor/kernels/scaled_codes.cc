// Each kernel has a loop over vectors, and a plain loop for what is left.

#include "core/tensor/kernels/scaled_codes.h"

#include <algorithm>
#include <array>
#include <cstdint>

#include "core/tensor/kernels/float_casts.h"
#include "core/tensor/kernels/targets.h"
#include "core/tensor/kernels/words.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/tensor/kernels/scaled_codes.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace loadstone::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// One word of 4-bit codes fills a vector at most.
using ValuesTag = hn::CappedTag<float, 8>;
using Values = hn::Vec<ValuesTag>;
constexpr ValuesTag kValues;
constexpr hn::RebindToUnsigned<ValuesTag> kWords;
constexpr hn::RebindToSigned<ValuesTag> kIntegers;
constexpr size_t kLanes = hn::MaxLanes(kValues);

HWY_INLINE void Put(Values values, char* out, size_t index) {
#if HWY_TARGET == HWY_SCALAR
  StoreAt(out, index, hn::GetLane(values));
#else
  const hn::Repartition<uint8_t, ValuesTag> bytes;
  hn::StoreU(hn::BitCast(bytes, values), bytes,
             reinterpret_cast<uint8_t*>(out + index * sizeof(float)));
#endif
}

// The factors of one block. The defaults change no value, nor a zero's sign.
struct Affine {
  Affine(const RowFactors& factors, size_t block)
      : zero(factors.zeros != nullptr ? factors.zeros[block] : 0.0F),
        scale(factors.scales[block]),
        bias(factors.biases != nullptr ? factors.biases[block] : -0.0F) {}

  HWY_INLINE float Of(float value) const {
    return (value - zero) * scale + bias;
  }
  HWY_INLINE Values Of(Values values) const {
    return hn::Add(hn::Mul(hn::Sub(values, hn::Set(kValues, zero)),
                           hn::Set(kValues, scale)),
                   hn::Set(kValues, bias));
  }

  float zero;
  float scale;
  float bias;
};

// Calls `visit` with each block's number, first element and end.
template <typename Visit>
HWY_INLINE void ForEachBlock(size_t count, const RowFactors& factors,
                             Visit visit) {
  size_t length = factors.block - factors.phase;
  for (size_t block = 0, start = 0; start < count; ++block) {
    const size_t end = start + std::min(length, count - start);
    visit(block, start, end);
    start = end;
    length = factors.block;
  }
}

// (codes - zeros) * scales, for the lanes from `index` on.
HWY_INLINE Values Centered(hn::Vec<decltype(kWords)> codes, const float* zeros,
                           const float* scales, size_t index) {
  const Values values = hn::ConvertTo(kValues, hn::BitCast(kIntegers, codes));
  return hn::Mul(hn::Sub(values, hn::LoadU(kValues, zeros + index)),
                 hn::LoadU(kValues, scales + index));
}

}  // namespace

void ScaleFloats(const float* in, size_t count, const RowFactors& factors,
                 char* out) {
  ForEachBlock(count, factors,
               [&](size_t block, size_t i, size_t end) HWY_ATTR {
                 const Affine affine(factors, block);
                 for (; i + kLanes <= end; i += kLanes) {
                   Put(affine.Of(hn::LoadU(kValues, in + i)), out, i);
                 }
                 for (; i < end; ++i) StoreAt(out, i, affine.Of(in[i]));
               });
}

// `table` has the value of each code.
void ScaleE4M3(const uint8_t* in, const float* table, size_t count,
               const RowFactors& factors, char* out) {
  const auto scale_plainly = [&](size_t block, size_t i, size_t end) HWY_ATTR {
    for (; i < end; ++i) StoreAt(out, i, table[in[i]] * factors.scales[block]);
  };
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
  ForEachBlock(count, factors, scale_plainly);
#else
  // A code's sign, exponent and mantissa, moved to their places in an F16, give
  // its value over 256. Only NaN, whose magnitude is 0x7f, comes out wrong.
  constexpr hn::Repartition<int16_t, ValuesTag> kShorts;
  constexpr hn::Rebind<int8_t, decltype(kShorts)> kCodes;
  constexpr hn::Half<decltype(kShorts)> kHalf;
  constexpr hn::Rebind<hwy::float16_t, ValuesTag> kF16;
  const auto magnitude_bits = hn::Set(kShorts, 0x3f80);
  const auto kept_bits = hn::Set(kShorts, static_cast<int16_t>(0xbf80));
  const Values undo = hn::Set(kValues, 256.0F);
  auto largest = hn::Zero(kShorts);
  ForEachBlock(
      count, factors, [&](size_t block, size_t i, size_t end) HWY_ATTR {
        const Values scale = hn::Set(kValues, factors.scales[block]);
        for (; i + 2 * kLanes <= end; i += 2 * kLanes) {
          const auto codes =
              hn::LoadU(kCodes, reinterpret_cast<const int8_t*>(in + i));
          const auto halves = hn::And(
              hn::ShiftLeft<7>(hn::PromoteTo(kShorts, codes)), kept_bits);
          largest = hn::Max(largest, hn::And(halves, magnitude_bits));
          const Values lower = hn::PromoteTo(
              kValues, hn::BitCast(kF16, hn::LowerHalf(kHalf, halves)));
          const Values upper = hn::PromoteTo(
              kValues, hn::BitCast(kF16, hn::UpperHalf(kHalf, halves)));
          Put(hn::Mul(hn::Mul(lower, undo), scale), out, i);
          Put(hn::Mul(hn::Mul(upper, undo), scale), out, i + kLanes);
        }
        scale_plainly(block, i, end);
      });
  if (!hn::AllFalse(kShorts, hn::Eq(largest, magnitude_bits))) {
    ForEachBlock(count, factors, scale_plainly);
  }
#endif
}

void ScaleNibbles(const uint8_t* in, bool high_first, const float* table,
                  size_t count, const RowFactors& factors, char* out) {
  const uint32_t swap = high_first ? 4 : 0;
#if HWY_TARGET == HWY_AVX2
  // Two vectors hold the whole table, which is scaled once for each block.
  const auto shifts =
      hn::Xor(hn::ShiftLeft<2>(hn::Iota(kWords, 0)), hn::Set(kWords, swap));
  const Values low_table = hn::LoadU(kValues, table);
  const Values high_table = hn::LoadU(kValues, table + 8);
#endif
  ForEachBlock(
      count, factors, [&](size_t block, size_t i, size_t end) HWY_ATTR {
        const Affine affine(factors, block);
#if HWY_TARGET == HWY_AVX2
        const Values low = affine.Of(low_table);
        const Values high = affine.Of(high_table);
        for (; i + 8 <= end; i += 8) {
          const auto word =
              LoadAt<uint32_t>(reinterpret_cast<const char*>(in + i / 2), 0);
          const auto codes = hn::Shr(hn::Set(kWords, word), shifts);
          const auto lanes =
              hn::IndicesFromVec(kValues, hn::And(codes, hn::Set(kWords, 7)));
          Put(hn::IfNegativeThenElse(
                  hn::BitCast(kValues, hn::ShiftLeft<28>(codes)),
                  hn::TableLookupLanes(high, lanes),
                  hn::TableLookupLanes(low, lanes)),
              out, i);
        }
#endif
        for (; i < end; ++i) {
          const int code = (in[i / 2] >> ((i % 2 * 4) ^ swap)) & 15;
          StoreAt(out, i, affine.Of(table[code]));
        }
      });
}

void LookUpNibbles(const uint8_t* in, const uint16_t* tables, size_t block,
                   size_t count, char* out) {
  for (size_t start = 0; start < count; start += block, tables += 16) {
    const size_t end = std::min(start + block, count);
#if HWY_TARGET == HWY_SCALAR
    for (size_t i = start; i < end; ++i) {
      StoreAt(out, i, tables[(in[i / 2] >> (i % 2 * 4)) & 15]);
    }
#else
    // One vector holds the table's lower bytes, and another its upper bytes.
    const hn::Full128<uint8_t> bytes;
    const auto* const table = reinterpret_cast<const uint8_t*>(tables);
    const auto first = hn::LoadU(bytes, table);
    const auto second = hn::LoadU(bytes, table + 16);
    const auto lower = hn::ConcatEven(bytes, second, first);
    const auto upper = hn::ConcatOdd(bytes, second, first);
    for (size_t i = start; i < end; i += kLookedUpTogether) {
      const auto pairs = hn::LoadU(bytes, in + i / 2);
      const auto even = hn::And(pairs, hn::Set(bytes, 15));
      const auto odd = hn::ShiftRight<4>(pairs);
      const hn::Vec<decltype(bytes)> codes[] = {
          hn::InterleaveLower(bytes, even, odd),
          hn::InterleaveUpper(bytes, even, odd)};
#pragma GCC unroll 2
      for (size_t half = 0; half < 2; ++half) {
        const auto low = hn::TableLookupBytes(lower, codes[half]);
        const auto high = hn::TableLookupBytes(upper, codes[half]);
        auto* const to = reinterpret_cast<uint8_t*>(out) + 2 * i + 32 * half;
        hn::StoreU(hn::InterleaveLower(bytes, low, high), bytes, to);
        hn::StoreU(hn::InterleaveUpper(bytes, low, high), bytes, to + 16);
      }
    }
#endif
  }
}

void ScaleFieldOfWords(const uint32_t* in, int shift, int bits,
                       const float* zeros, const float* scales, size_t count,
                       char* out) {
  const uint32_t mask = (1U << bits) - 1;
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    const auto codes =
        hn::And(hn::ShiftRightSame(hn::LoadU(kWords, in + i), shift),
                hn::Set(kWords, mask));
    Put(Centered(codes, zeros, scales, i), out, i);
  }
  for (; i < count; ++i) {
    const auto code = static_cast<float>((in[i] >> shift) & mask);
    StoreAt(out, i, (code - zeros[i]) * scales[i]);
  }
}

void ScaleInterleavedNibbles(const uint32_t* in, const float* zeros,
                             const float* scales, size_t count, char* out) {
  static constexpr uint32_t kShifts[] = {0, 16, 4, 20, 8, 24, 12, 28};
  for (size_t i = 0; i < count; i += kLanes) {
    const auto shifts = hn::LoadU(kWords, kShifts + (kLanes == 8 ? 0 : i % 8));
    const auto codes = hn::And(hn::Shr(hn::Set(kWords, in[i / 8]), shifts),
                               hn::Set(kWords, 15));
    Put(Centered(codes, zeros, scales, i), out, i);
  }
}

}  // namespace loadstone::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace loadstone::kernels {

HWY_EXPORT(ScaleFloats);
HWY_EXPORT(ScaleE4M3);
HWY_EXPORT(ScaleNibbles);
HWY_EXPORT(LookUpNibbles);
HWY_EXPORT(ScaleFieldOfWords);
HWY_EXPORT(ScaleInterleavedNibbles);

void LookUpFields(const uint8_t* in, FieldLayout layout, const float* table,
                  size_t count, float* out) {
  const size_t bits = layout.bits;
  const size_t per_word = 32 / bits;
  const uint32_t mask = (1U << bits) - 1;
  for (size_t i = 0; i < count; ++i) {
    size_t bit =
        layout.pads_words ? i / per_word * 32 + i % per_word * bits : i * bits;
    if (layout.high_first) bit ^= 4;
    const auto window =
        LoadAt<uint16_t>(reinterpret_cast<const char*>(in + bit / 8), 0);
    out[i] = table[(window >> (bit % 8)) & mask];
  }
}

void ScaleFloats(const float* in, size_t count, const RowFactors& factors,
                 char* out) {
  HWY_DYNAMIC_DISPATCH(ScaleFloats)(in, count, factors, out);
}

void ScaleE4M3(const uint8_t* in, size_t count, const RowFactors& factors,
               char* out) {
  static const std::array<float, 256> kTable = [] {
    std::array<char, 256> codes;
    for (size_t i = 0; i < codes.size(); ++i) codes[i] = static_cast<char>(i);
    std::array<float, 256> values;
    SmallFloatToF32(SmallFloat::kE4M3, codes.data(),
                    reinterpret_cast<char*>(values.data()), values.size());
    return values;
  }();
  HWY_DYNAMIC_DISPATCH(ScaleE4M3)(in, kTable.data(), count, factors, out);
}

void ScaleNibbles(const uint8_t* in, bool high_first, const float* table,
                  size_t count, const RowFactors& factors, char* out) {
  HWY_DYNAMIC_DISPATCH(ScaleNibbles)
  (in, high_first, table, count, factors, out);
}

void LookUpNibbles(const uint8_t* in, const uint16_t* tables, size_t block,
                   size_t count, char* out) {
  HWY_DYNAMIC_DISPATCH(LookUpNibbles)(in, tables, block, count, out);
}

void ScaleFieldOfWords(const uint32_t* in, int shift, int bits,
                       const float* zeros, const float* scales, size_t count,
                       char* out) {
  HWY_DYNAMIC_DISPATCH(ScaleFieldOfWords)
  (in, shift, bits, zeros, scales, count, out);
}

void ScaleInterleavedNibbles(const uint32_t* in, const float* zeros,
                             const float* scales, size_t count, char* out) {
  HWY_DYNAMIC_DISPATCH(ScaleInterleavedNibbles)(in, zeros, scales, count, out);
}

}  // namespace loadstone::kernels
#endif
