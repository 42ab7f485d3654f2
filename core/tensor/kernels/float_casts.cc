// Highway's own conversions to and from 16 bits truncate, or differ between
// targets, so these round with integer operations.

#include "core/tensor/kernels/float_casts.h"

#include <cstdint>
#include <cstring>

#include "core/tensor/kernels/float_layout.h"
#include "core/tensor/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/tensor/kernels/float_casts.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace loadstone::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// The bits of F32 values, and codes of narrower floats.
using BitsTag = hn::ScalableTag<int32_t>;
using Bits = hn::Vec<BitsTag>;
constexpr BitsTag kBits;
constexpr hn::RebindToFloat<BitsTag> kFloats;
constexpr hn::RebindToUnsigned<BitsTag> kUnsigned;
constexpr hn::Rebind<uint16_t, BitsTag> kHalves;
constexpr hn::Rebind<uint8_t, BitsTag> kBytes;
constexpr hn::ScalableTag<double> kDoubles;
constexpr hn::Rebind<float, hn::ScalableTag<double>> kFewFloats;

constexpr int32_t kInfinity = 0x7f800000;
constexpr int32_t kQuietBit = 0x00400000;

HWY_INLINE Bits Splat(int32_t value) { return hn::Set(kBits, value); }

HWY_INLINE Bits Magnitude(Bits bits) {
  return hn::And(bits, Splat(0x7fffffff));
}

// These go through bytes, since the memory need not be aligned even for a lane.
template <typename Tag>
HWY_INLINE hn::Vec<Tag> LoadLanes(Tag tag, const char* in) {
#if HWY_TARGET == HWY_SCALAR
  hn::TFromD<Tag> lane;
  std::memcpy(&lane, in, sizeof(lane));
  return hn::Set(tag, lane);
#else
  return hn::BitCast(tag, hn::LoadU(hn::Repartition<uint8_t, Tag>(),
                                    reinterpret_cast<const uint8_t*>(in)));
#endif
}

template <typename Tag>
HWY_INLINE void StoreLanes(hn::Vec<Tag> lanes, Tag, char* out) {
#if HWY_TARGET == HWY_SCALAR
  const hn::TFromD<Tag> lane = hn::GetLane(lanes);
  std::memcpy(out, &lane, sizeof(lane));
#else
  const hn::Repartition<uint8_t, Tag> bytes;
  hn::StoreU(hn::BitCast(bytes, lanes), bytes, reinterpret_cast<uint8_t*>(out));
#endif
}

// Applies `cast`, from a vector of InTag to one of OutTag, to every element.
template <typename InTag, typename OutTag, typename Cast>
HWY_INLINE void Map(InTag in_tag, OutTag out_tag, const char* in, char* out,
                    size_t count, Cast cast) {
  constexpr size_t kLanes = hn::MaxLanes(InTag());
  constexpr size_t kInWidth = sizeof(hn::TFromD<InTag>);
  constexpr size_t kOutWidth = sizeof(hn::TFromD<OutTag>);
  for (; count >= kLanes; count -= kLanes) {
    StoreLanes(cast(LoadLanes(in_tag, in)), out_tag, out);
    in += kLanes * kInWidth;
    out += kLanes * kOutWidth;
  }
  if (count == 0) return;
  char last_in[kLanes * kInWidth] = {};
  char last_out[kLanes * kOutWidth];
  std::memcpy(last_in, in, count * kInWidth);
  StoreLanes(cast(LoadLanes(in_tag, last_in)), out_tag, last_out);
  std::memcpy(out, last_out, count * kOutWidth);
}

// Shifts right, rounding to nearest with ties to even.
HWY_INLINE Bits RoundShift(Bits value, int shift) {
  const Bits odd = hn::And(hn::ShiftRightSame(value, shift), Splat(1));
  const Bits sum = hn::Add(hn::Add(value, odd), Splat((1 << (shift - 1)) - 1));
  return hn::BitCast(kBits,
                     hn::ShiftRightSame(hn::BitCast(kUnsigned, sum), shift));
}

// Returns the F32 whose last mantissa bit is worth the layout's least
// subnormal. Adding it to a tiny value leaves that value's code in the sum's
// low bits.
HWY_INLINE Bits SubnormalBase(const FloatLayout& layout) {
  return Splat((127 + 24 - layout.bias - layout.mantissa_bits) << 23);
}

HWY_INLINE Bits Encode(const FloatLayout& layout, Bits bits) {
  const int shift = 23 - layout.mantissa_bits;
  const Bits magnitude = Magnitude(bits);
  const Bits normal =
      RoundShift(hn::Sub(magnitude, Splat((127 - layout.bias) << 23)), shift);
  // The addition rounds the value to a multiple of the least subnormal.
  const Bits base = SubnormalBase(layout);
  const Bits subnormal =
      hn::Sub(hn::BitCast(kBits, hn::Add(hn::BitCast(kFloats, magnitude),
                                         hn::BitCast(kFloats, base))),
              base);
  Bits code = hn::IfThenElse(
      hn::Lt(magnitude, Splat((128 - layout.bias) << 23)), subnormal, normal);
  code = hn::Min(code, Splat(layout.overflow_code));
  const Bits payload = hn::And(hn::ShiftRightSame(magnitude, shift),
                               Splat(layout.bits == 16 ? 0x3ff : 0));
  code = hn::IfThenElse(hn::Gt(magnitude, Splat(kInfinity)),
                        hn::Or(payload, Splat(layout.nan_code)), code);
  Bits sign = hn::And(hn::BroadcastSignBit(bits), Splat(layout.sign_bit()));
  if (!layout.has_negative_zero) {
    sign = hn::IfThenZeroElse(hn::Eq(code, Splat(0)), sign);
  }
  return hn::Or(code, sign);
}

HWY_INLINE Bits Decode(const FloatLayout& layout, Bits pattern) {
  const Bits code = hn::And(pattern, Splat(layout.sign_bit() - 1));
  const Bits shifted = hn::ShiftLeftSame(code, 23 - layout.mantissa_bits);
  const Bits normal = hn::Add(shifted, Splat((127 - layout.bias) << 23));
  const Bits base = SubnormalBase(layout);
  const Bits subnormal =
      hn::BitCast(kBits, hn::Sub(hn::BitCast(kFloats, hn::Or(base, code)),
                                 hn::BitCast(kFloats, base)));
  Bits bits = hn::IfThenElse(hn::Lt(code, Splat(1 << layout.mantissa_bits)),
                             subnormal, normal);
  const auto is_nan = layout.has_negative_zero
                          ? hn::Gt(code, Splat(layout.largest_code))
                          : hn::Eq(pattern, Splat(layout.nan_code));
  bits = hn::IfThenElse(is_nan, hn::Or(shifted, Splat(kInfinity | kQuietBit)),
                        bits);
  if (layout.has_infinity()) {
    bits = hn::IfThenElse(hn::Eq(code, Splat(layout.overflow_code)),
                          Splat(kInfinity), bits);
  }
  return hn::Or(bits,
                hn::ShiftLeftSame(hn::Xor(pattern, code), 32 - layout.bits));
}

// E8M0 is a bare exponent. As in torch, the sign is dropped and a tie rounds
// up, except that 2^-127, whose F32 bits look like a tie, has the code 0.
HWY_INLINE Bits EncodeE8M0(Bits bits) {
  const Bits magnitude = hn::Min(Magnitude(bits), Splat(kInfinity));
  return hn::IfThenZeroElse(
      hn::Eq(magnitude, Splat(kQuietBit)),
      hn::ShiftRight<23>(hn::Add(magnitude, Splat(kQuietBit))));
}

HWY_INLINE Bits DecodeE8M0(Bits code) {
  const auto is_end = hn::Or(hn::Eq(code, Splat(0)), hn::Eq(code, Splat(0xff)));
  return hn::Or(hn::ShiftLeft<23>(code),
                hn::IfThenElseZero(is_end, Splat(kQuietBit)));
}

}  // namespace

void F64ToF32(const char* in, char* out, size_t count) {
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
  // Here DemoteTo() gives the largest float in place of infinity.
  for (size_t i = 0; i < count; ++i) {
    double value;
    std::memcpy(&value, in + i * sizeof(value), sizeof(value));
    const auto rounded = static_cast<float>(value);
    std::memcpy(out + i * sizeof(rounded), &rounded, sizeof(rounded));
  }
#else
  Map(kDoubles, kFewFloats, in, out, count,
      [](auto v) HWY_ATTR { return hn::DemoteTo(kFewFloats, v); });
#endif
}

void F32ToF64(const char* in, char* out, size_t count) {
  Map(kFewFloats, kDoubles, in, out, count,
      [](auto v) HWY_ATTR { return hn::PromoteTo(kDoubles, v); });
}

void F16ToF32(const char* in, char* out, size_t count) {
  Map(kHalves, kBits, in, out, count, [](auto v) HWY_ATTR {
    return Decode(kF16Layout, hn::PromoteTo(kBits, v));
  });
}

void F32ToF16(const char* in, char* out, size_t count) {
  Map(kBits, kHalves, in, out, count, [](Bits bits) HWY_ATTR {
    return hn::DemoteTo(kHalves, Encode(kF16Layout, bits));
  });
}

void Bf16ToF32(const char* in, char* out, size_t count) {
  Map(kHalves, kBits, in, out, count, [](auto v) HWY_ATTR {
    return hn::ShiftLeft<16>(hn::PromoteTo(kBits, v));
  });
}

void F32ToBf16(const char* in, char* out, size_t count) {
  // The result is in the upper half of each lane.
  const auto round = [](Bits bits) HWY_ATTR {
    const auto lanes = hn::BitCast(kUnsigned, bits);
    const auto odd = hn::And(hn::ShiftRight<16>(lanes), hn::Set(kUnsigned, 1));
    const auto is_nan = hn::IsNaN(hn::BitCast(kFloats, bits));
    return hn::IfThenElse(
        hn::RebindMask(kUnsigned, is_nan),
        hn::Set(kUnsigned, kInfinity | kQuietBit),
        hn::Add(hn::Add(lanes, hn::Set(kUnsigned, 0x7fff)), odd));
  };
#if HWY_TARGET != HWY_SCALAR
  // The commonest cast of all packs two vectors at a time.
  constexpr hn::Repartition<uint16_t, BitsTag> kPacked;
  constexpr size_t kStep = hn::MaxLanes(kPacked);
  for (; count >= kStep; count -= kStep, in += 4 * kStep, out += 2 * kStep) {
    const auto lower = hn::BitCast(kPacked, round(LoadLanes(kBits, in)));
    const auto upper =
        hn::BitCast(kPacked, round(LoadLanes(kBits, in + 2 * kStep)));
    StoreLanes(hn::ConcatOdd(kPacked, upper, lower), kPacked, out);
  }
#endif
  Map(kBits, kHalves, in, out, count, [round](Bits bits) HWY_ATTR {
    return hn::DemoteTo(kHalves,
                        hn::BitCast(kBits, hn::ShiftRight<16>(round(bits))));
  });
}

void SmallFloatToF32(SmallFloat type, const char* in, char* out, size_t count) {
  if (type == SmallFloat::kE8M0) {
    Map(kBytes, kBits, in, out, count,
        [](auto v) HWY_ATTR { return DecodeE8M0(hn::PromoteTo(kBits, v)); });
    return;
  }
  const FloatLayout layout = kSmallFloatLayouts[static_cast<int>(type)];
  Map(kBytes, kBits, in, out, count, [layout](auto v) HWY_ATTR {
    return Decode(layout, hn::PromoteTo(kBits, v));
  });
}

void F32ToSmallFloat(SmallFloat type, const char* in, char* out, size_t count) {
  if (type == SmallFloat::kE8M0) {
    Map(kBits, kBytes, in, out, count, [](Bits bits) HWY_ATTR {
      return hn::DemoteTo(kBytes, EncodeE8M0(bits));
    });
    return;
  }
  const FloatLayout layout = kSmallFloatLayouts[static_cast<int>(type)];
  Map(kBits, kBytes, in, out, count, [layout](Bits bits) HWY_ATTR {
    return hn::DemoteTo(kBytes, Encode(layout, bits));
  });
}

}  // namespace loadstone::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace loadstone::kernels {

HWY_EXPORT(F64ToF32);
HWY_EXPORT(F16ToF32);
HWY_EXPORT(Bf16ToF32);
HWY_EXPORT(SmallFloatToF32);
HWY_EXPORT(F32ToF64);
HWY_EXPORT(F32ToF16);
HWY_EXPORT(F32ToBf16);
HWY_EXPORT(F32ToSmallFloat);

void F64ToF32(const char* in, char* out, size_t count) {
  HWY_DYNAMIC_DISPATCH(F64ToF32)(in, out, count);
}

void F16ToF32(const char* in, char* out, size_t count) {
  HWY_DYNAMIC_DISPATCH(F16ToF32)(in, out, count);
}

void Bf16ToF32(const char* in, char* out, size_t count) {
  HWY_DYNAMIC_DISPATCH(Bf16ToF32)(in, out, count);
}

void SmallFloatToF32(SmallFloat type, const char* in, char* out, size_t count) {
  HWY_DYNAMIC_DISPATCH(SmallFloatToF32)(type, in, out, count);
}

void F32ToF64(const char* in, char* out, size_t count) {
  HWY_DYNAMIC_DISPATCH(F32ToF64)(in, out, count);
}

void F32ToF16(const char* in, char* out, size_t count) {
  HWY_DYNAMIC_DISPATCH(F32ToF16)(in, out, count);
}

void F32ToBf16(const char* in, char* out, size_t count) {
  HWY_DYNAMIC_DISPATCH(F32ToBf16)(in, out, count);
}

void F32ToSmallFloat(SmallFloat type, const char* in, char* out, size_t count) {
  HWY_DYNAMIC_DISPATCH(F32ToSmallFloat)(type, in, out, count);
}

}  // namespace loadstone::kernels
#endif
