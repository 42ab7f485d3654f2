// One function for each block type. Its comment lists the block's fields with
// their sizes in bytes; `d` is the block's F16 scale. Products are taken in
// ggml's order, since another order would round differently.

#include "core/formats/gguf/kernels/decode_blocks.h"

#include <bit>
#include <cstdint>
#include <cstring>

#include "core/formats/gguf/kernels/code_books.h"
#include "core/tensor/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/formats/gguf/kernels/decode_blocks.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace loadstone::gguf::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// No run of elements under one scale or one code is shorter than 8.
using IntTag = hn::CappedTag<int32_t, 8>;
using Ints = hn::Vec<IntTag>;
using Floats = hn::Vec<hn::RebindToFloat<IntTag>>;
constexpr IntTag kInts;
constexpr hn::RebindToFloat<IntTag> kFloats;
constexpr int kLanes = hn::MaxLanes(kInts);

template <typename T>
HWY_INLINE T Number(const uint8_t* at) {
  T value;
  std::memcpy(&value, at, sizeof(value));
  return value;
}

HWY_INLINE float HalfToFloat(uint32_t half) {
  const uint32_t magnitude = half & 0x7fff;
  const uint32_t rebias = magnitude >= 0x7c00 ? 255 - 31 : 127 - 15;
  const uint32_t normal = (magnitude << 13) + (rebias << 23);
  const auto subnormal =
      std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  return std::bit_cast<float>((magnitude < 0x400 ? subnormal : normal) |
                              (half & 0x8000) << 16);
}

HWY_INLINE float Half(const uint8_t* at) {
  return HalfToFloat(Number<uint16_t>(at));
}

// Field `index` of the fields of `width` bits that are packed at `at`.
HWY_INLINE int Packed(const uint8_t* at, int index, int width) {
  return at[index * width / 8] >> (index * width % 8) & ((1 << width) - 1);
}

HWY_INLINE Ints Splat(int32_t value) { return hn::Set(kInts, value); }

// A lane for each byte from `at` on.
HWY_INLINE Ints Unsigned(const uint8_t* at) {
  return hn::PromoteTo(kInts, hn::LoadU(hn::Rebind<uint8_t, IntTag>(), at));
}

HWY_INLINE Ints Signed(const void* at) {
  return hn::PromoteTo(kInts, hn::LoadU(hn::Rebind<int8_t, IntTag>(),
                                        static_cast<const int8_t*>(at)));
}

// The `width` bits at `shift` in each byte from `at` on.
HWY_INLINE Ints Field(const uint8_t* at, int shift, int width) {
  return hn::And(hn::ShiftRightSame(Unsigned(at), shift),
                 Splat((1 << width) - 1));
}

// A lane for each of the low 16 bits of `word`, from bit `first` on.
HWY_INLINE hn::Mask<IntTag> Bits(uint32_t word, int first) {
  static constexpr int32_t kMasks[] = {1,    2,    4,     8,    16,   32,
                                       64,   128,  256,   512,  1024, 2048,
                                       4096, 8192, 16384, 32768};
  return hn::TestBit(Splat(static_cast<int32_t>(word)),
                     hn::LoadU(kInts, kMasks + first));
}

HWY_INLINE Floats Times(float scale, Ints codes) {
  return hn::Mul(hn::Set(kFloats, scale), hn::ConvertTo(kFloats, codes));
}

// Writes runs of elements, one after another.
class Output {
 public:
  explicit Output(char* next) : next_(next) {}

  // `values(i)` gives the lanes from the run's element i on.
  template <int kCount, typename Values>
  HWY_INLINE void Put(Values values) {
#pragma GCC unroll 4
    for (int i = 0; i < kCount; i += kLanes) Store(values(i));
  }

  // scale * (code - zero)
  template <int kCount, typename Codes>
  HWY_INLINE void Scaled(float scale, int zero, Codes codes) {
#pragma GCC unroll 4
    for (int i = 0; i < kCount; i += kLanes)
      Store(Times(scale, hn::Sub(codes(i), Splat(zero))));
  }

  // scale * code + offset
  template <int kCount, typename Codes>
  HWY_INLINE void Affine(float scale, float offset, Codes codes) {
#pragma GCC unroll 4
    for (int i = 0; i < kCount; i += kLanes)
      Store(hn::Add(Times(scale, codes(i)), hn::Set(kFloats, offset)));
  }

  // scale * code, for signed bytes.
  template <int kCount>
  HWY_INLINE void ScaledBytes(float scale, const void* codes) {
#pragma GCC unroll 4
    for (int i = 0; i < kCount; i += kLanes)
      Store(Times(scale, Signed(static_cast<const char*>(codes) + i)));
  }

  // The 8 bytes of a grid's point, scaled, and negated where `signs` has a bit.
  HWY_INLINE void SignedPoint(float scale, uint64_t point, uint32_t signs) {
    for (int i = 0; i < 8; i += kLanes) {
      const Floats value =
          Times(scale, Signed(reinterpret_cast<const char*>(&point) + i));
      Store(hn::IfThenElse(hn::RebindMask(kFloats, Bits(signs, i)),
                           hn::Neg(value), value));
    }
  }

  // The 8 bytes of a point of the one-bit grid, moved by an eighth and scaled.
  HWY_INLINE void MovedPoint(float scale, int index, bool down) {
    static constexpr float kMoves[] = {0.125F, -0.125F};
    const auto* point = reinterpret_cast<const char*>(&kGridIQ1_S[index]);
    for (int i = 0; i < 8; i += kLanes) {
      Store(hn::Mul(hn::Set(kFloats, scale),
                    hn::Add(hn::ConvertTo(kFloats, Signed(point + i)),
                            hn::Set(kFloats, kMoves[down ? 1 : 0]))));
    }
  }

 private:
  // This goes through bytes, since the memory need not be aligned for a float.
  HWY_INLINE void Store(Floats values) {
#if HWY_TARGET == HWY_SCALAR
    const float value = hn::GetLane(values);
    std::memcpy(next_, &value, sizeof(value));
#else
    const hn::Repartition<uint8_t, IntTag> bytes;
    hn::StoreU(hn::BitCast(bytes, values), bytes,
               reinterpret_cast<uint8_t*>(next_));
#endif
    next_ += kLanes * sizeof(float);
  }

  char* next_;
};

// The table's values for the low nibbles of 16 bytes, then for the high ones.
HWY_INLINE void LookUpNibbles(const int8_t* table, const uint8_t* codes,
                              int8_t* values) {
#if HWY_TARGET == HWY_SCALAR
  for (int i = 0; i < 16; ++i) {
    values[i] = table[codes[i] & 15];
    values[16 + i] = table[codes[i] >> 4];
  }
#else
  const hn::Full128<int8_t> tag;
  const hn::Full128<uint8_t> bytes;
  const auto entries = hn::LoadU(tag, table);
  const auto packed = hn::LoadU(bytes, codes);
  const auto low = hn::BitCast(tag, hn::And(packed, hn::Set(bytes, 15)));
  const auto high = hn::BitCast(tag, hn::ShiftRight<4>(packed));
  hn::StoreU(hn::TableLookupBytes(entries, low), tag, values);
  hn::StoreU(hn::TableLookupBytes(entries, high), tag, values + 16);
#endif
}

// Blocks of 32. Byte j of the nibbles holds the elements j and j + 16.

// d 2, nibbles 16.
HWY_INLINE void Q4_0(const uint8_t* in, Output& out) {
  const float d = Half(in);
  out.Scaled<16>(d, 8, [&](int i) HWY_ATTR { return Field(in + 2 + i, 0, 4); });
  out.Scaled<16>(d, 8, [&](int i) HWY_ATTR { return Field(in + 2 + i, 4, 4); });
}

// d 2, minimum 2, nibbles 16.
HWY_INLINE void Q4_1(const uint8_t* in, Output& out) {
  const float d = Half(in);
  const float m = Half(in + 2);
  out.Affine<16>(d, m, [&](int i) HWY_ATTR { return Field(in + 4 + i, 0, 4); });
  out.Affine<16>(d, m, [&](int i) HWY_ATTR { return Field(in + 4 + i, 4, 4); });
}

// The codes from `i` on in one half of: fifth bits 4, nibbles 16.
HWY_INLINE Ints FiveBits(const uint8_t* in, int half, int i) {
  const uint32_t fifth = Number<uint16_t>(in + 2 * half);
  return hn::Or(Field(in + 4 + i, 4 * half, 4),
                hn::IfThenElseZero(Bits(fifth, i), Splat(16)));
}

// d 2, fifth bits 4, nibbles 16.
HWY_INLINE void Q5_0(const uint8_t* in, Output& out) {
  const float d = Half(in);
  out.Scaled<16>(d, 16, [&](int i) HWY_ATTR { return FiveBits(in + 2, 0, i); });
  out.Scaled<16>(d, 16, [&](int i) HWY_ATTR { return FiveBits(in + 2, 1, i); });
}

// d 2, minimum 2, fifth bits 4, nibbles 16.
HWY_INLINE void Q5_1(const uint8_t* in, Output& out) {
  const float d = Half(in);
  const float m = Half(in + 2);
  out.Affine<16>(d, m, [&](int i) HWY_ATTR { return FiveBits(in + 4, 0, i); });
  out.Affine<16>(d, m, [&](int i) HWY_ATTR { return FiveBits(in + 4, 1, i); });
}

// d 2, signed bytes 32.
HWY_INLINE void Q8_0(const uint8_t* in, Output& out) {
  out.ScaledBytes<32>(Half(in), in + 2);
}

// d 2, nibbles 16.
HWY_INLINE void IQ4_NL(const uint8_t* in, Output& out) {
  int8_t values[32];
  LookUpNibbles(kValuesIQ4_NL, in + 2, values);
  out.ScaledBytes<32>(Half(in), values);
}

// An E8M0 scale 1, nibbles 16. The table holds twice the E2M1 values, so the
// scale is halved, which makes the two least subnormal.
HWY_INLINE void MXFP4(const uint8_t* in, Output& out) {
  const uint32_t exponent = in[0];
  int8_t values[32];
  LookUpNibbles(kValuesMXFP4, in + 1, values);
  out.ScaledBytes<32>(std::bit_cast<float>(exponent < 2 ? 0x200000U << exponent
                                                        : (exponent - 1) << 23),
                      values);
}

// Half of an E4M3 number without its sign. ggml reads 0x7f, a NaN, as zero.
HWY_INLINE float HalvedE4M3(uint32_t code) {
  if (code == 0x7f) return 0;
  code &= 0x7f;
  return code < 8 ? static_cast<float>(code) * 0x1p-10F
                  : std::bit_cast<float>((code << 20) + ((127 - 8) << 23));
}

// 64 elements: E4M3 scales 4, and for each of those, nibbles 8.
HWY_INLINE void NVFP4(const uint8_t* in, Output& out) {
  for (int pair = 0; pair < 2; ++pair) {
    int8_t values[32];
    LookUpNibbles(kValuesMXFP4, in + 4 + 16 * pair, values);
    for (int run = 0; run < 2; ++run) {
      const float scale = HalvedE4M3(in[2 * pair + run]);
      out.ScaledBytes<8>(scale, values + 8 * run);
      out.ScaledBytes<8>(scale, values + 16 + 8 * run);
    }
  }
}

// 128 elements: d 2, and bits 16, of which a zero negates d.
HWY_INLINE void Q1_0(const uint8_t* in, Output& out) {
  const Floats d = hn::Set(kFloats, Half(in));
  for (int run = 0; run < 8; ++run) {
    const uint32_t bits = Number<uint16_t>(in + 2 + 2 * run);
    out.Put<16>([&](int i) HWY_ATTR {
      return hn::IfThenElse(hn::RebindMask(kFloats, Bits(bits, i)), d,
                            hn::Neg(d));
    });
  }
}

// Blocks of 256, in which each run of 16 or 32 has a small scale of its own.

// The codes from `i` on in a run of 16, where each 32 bytes hold 128 codes of
// two bits: the first 32 in their lowest bits, and so on.
HWY_INLINE Ints TwoBits(const uint8_t* in, int run, int i) {
  return Field(in + run / 8 * 32 + run % 2 * 16 + i, run % 8 / 2 * 2, 2);
}

// Scales and minima 16, two-bit codes 64, d 2, the minima's scale 2.
HWY_INLINE void Q2_K(const uint8_t* in, Output& out) {
  const float d = Half(in + 80);
  const float m = Half(in + 82);
#pragma GCC unroll 8
  for (int run = 0; run < 16; ++run) {
    out.Affine<16>(d * (in[run] & 15), -(m * (in[run] >> 4)),
                   [&](int i) HWY_ATTR { return TwoBits(in + 16, run, i); });
  }
}

// Third bits 32, two-bit codes 64, six-bit scales 12, d 2.
HWY_INLINE void Q3_K(const uint8_t* in, Output& out) {
  const float d = Half(in + 108);
#pragma GCC unroll 8
  for (int run = 0; run < 16; ++run) {
    const int low = in[96 + run % 8] >> (run / 8 * 4) & 15;
    const int high = in[104 + run % 4] >> (run / 4 * 2) & 3;
    out.Scaled<16>(d * ((low | high << 4) - 32), 4, [&](int i) HWY_ATTR {
      return hn::Or(TwoBits(in + 32, run, i),
                    hn::ShiftLeft<2>(Field(in + run % 2 * 16 + i, run / 2, 1)));
    });
  }
}

// Writes a block that starts with: d 2, the minima's scale 2, six-bit scales
// and minima 12. `codes(run, i)` gives the codes from `i` on in a run of 32.
template <typename Codes>
HWY_INLINE void WithMinima(const uint8_t* in, Output& out, Codes codes) {
  const float d = Half(in);
  const float m = Half(in + 2);
  const uint8_t* six = in + 4;
#pragma GCC unroll 8
  for (int run = 0; run < 8; ++run) {
    // The last four keep their top bits above those of the first four.
    const int scale =
        run < 4 ? six[run] & 63 : (six[run + 4] & 15) | six[run - 4] >> 6 << 4;
    const int minimum =
        run < 4 ? six[run + 4] & 63 : six[run + 4] >> 4 | six[run] >> 6 << 4;
    out.Affine<32>(d * scale, -(m * minimum),
                   [&](int i) HWY_ATTR { return codes(run, i); });
  }
}

// As WithMinima() says, then nibbles 128.
HWY_INLINE void Q4_K(const uint8_t* in, Output& out) {
  WithMinima(in, out, [&](int run, int i) HWY_ATTR {
    return Field(in + 16 + run / 2 * 32 + i, run % 2 * 4, 4);
  });
}

// As WithMinima() says, then fifth bits 32, nibbles 128.
HWY_INLINE void Q5_K(const uint8_t* in, Output& out) {
  WithMinima(in, out, [&](int run, int i) HWY_ATTR {
    return hn::Or(Field(in + 48 + run / 2 * 32 + i, run % 2 * 4, 4),
                  hn::ShiftLeft<4>(Field(in + 16 + i, run, 1)));
  });
}

// Nibbles 128, top two bits 64, signed scales 16, d 2.
HWY_INLINE void Q6_K(const uint8_t* in, Output& out) {
  const float d = Half(in + 208);
#pragma GCC unroll 8
  for (int run = 0; run < 16; ++run) {
    const uint8_t* nibbles = in + run / 8 * 64 + run % 4 * 16;
    out.Scaled<16>(d * Number<int8_t>(in + 192 + run), 32, [&](int i) HWY_ATTR {
      return hn::Or(Field(nibbles + i, run % 8 / 4 * 4, 4),
                    hn::ShiftLeft<4>(TwoBits(in + 128, run, i)));
    });
  }
}

// An F32 scale 4, signed bytes 256, sums that only products need 32.
HWY_INLINE void Q8_K(const uint8_t* in, Output& out) {
  out.ScaledBytes<256>(Number<float>(in), in + 4);
}

// d 2, the scales' top two bits 2, their nibbles 4, nibbles 128.
HWY_INLINE void IQ4_XS(const uint8_t* in, Output& out) {
  const float d = Half(in);
  for (int run = 0; run < 8; ++run) {
    const int scale = Packed(in + 4, run, 4) | Packed(in + 2, run, 2) << 4;
    int8_t values[32];
    LookUpNibbles(kValuesIQ4_NL, in + 8 + 16 * run, values);
    out.ScaledBytes<32>(d * (scale - 32), values);
  }
}

// A byte is a fraction of 256 in base 3. Multiplying it by a power of 3 brings
// a later digit to the front, and this gives that digit.
HWY_INLINE Ints FirstTrit(Ints multiplied) {
  const Ints fraction = hn::And(multiplied, Splat(255));
  return hn::ShiftRight<8>(hn::Add(fraction, hn::Add(fraction, fraction)));
}

// Bytes of five ternary digits 32 and 16, bytes of four 4, d 2.
HWY_INLINE void TQ1_0(const uint8_t* in, Output& out) {
  static constexpr int kPowers[] = {1, 3, 9, 27, 81};
  const float d = Half(in + 52);
  for (const int power : kPowers) {
    out.Scaled<32>(d, 1, [&](int i) HWY_ATTR {
      return FirstTrit(hn::Mul(Unsigned(in + i), Splat(power)));
    });
  }
  for (const int power : kPowers) {
    out.Scaled<16>(d, 1, [&](int i) HWY_ATTR {
      return FirstTrit(hn::Mul(Unsigned(in + 32 + i), Splat(power)));
    });
  }
  int32_t last[16];
  for (int i = 0; i < 16; ++i) last[i] = in[48 + i % 4] * kPowers[i / 4];
  out.Scaled<16>(d, 1, [&](int i) HWY_ATTR {
    return FirstTrit(hn::LoadU(kInts, last + i));
  });
}

// Two-bit codes 64, d 2.
HWY_INLINE void TQ2_0(const uint8_t* in, Output& out) {
  const float d = Half(in + 64);
#pragma GCC unroll 8
  for (int run = 0; run < 16; ++run)
    out.Scaled<16>(d, 1, [&](int i) HWY_ATTR { return TwoBits(in, run, i); });
}

// Blocks of 256 whose codes are indices of points in a grid. A point gives 8
// elements, or 4 in the three-bit types.

// Only seven of a point's signs are stored, since an even number are negative.
HWY_INLINE uint32_t EvenSigns(uint32_t seven) {
  return kEvenSigns[seven & 127];
}

HWY_INLINE uint64_t Joined(uint64_t first, uint64_t second) {
  return first | second << 32;
}

// d 2, and for each run of 32: indices 4, and four times 7 signs below a scale
// of four bits 4.
HWY_INLINE void IQ2_XXS(const uint8_t* in, Output& out) {
  const float d = Half(in);
  for (const uint8_t* run = in + 2; run < in + 66; run += 8) {
    const auto word = Number<uint32_t>(run + 4);
    const float scale = d * (0.5F + (word >> 28)) * 0.25F;
#pragma GCC unroll 4
    for (int k = 0; k < 4; ++k)
      out.SignedPoint(scale, kGridIQ2_XXS[run[k]], EvenSigns(word >> 7 * k));
  }
}

// d 2, indices of nine bits below 7 signs 64, four-bit scales 8.
HWY_INLINE void IQ2_XS(const uint8_t* in, Output& out) {
  const float d = Half(in);
#pragma GCC unroll 4
  for (int k = 0; k < 32; ++k) {
    const uint32_t word = Number<uint16_t>(in + 2 + 2 * k);
    out.SignedPoint(d * (0.5F + Packed(in + 66, k / 2, 4)) * 0.25F,
                    kGridIQ2_XS[word & 511], EvenSigns(word >> 9));
  }
}

// d 2, indices 32, signs 32, the indices' top two bits 8, four-bit scales 8.
HWY_INLINE void IQ2_S(const uint8_t* in, Output& out) {
  const float d = Half(in);
  for (int run = 0; run < 8; ++run) {
#pragma GCC unroll 4
    for (int k = 0; k < 4; ++k) {
      const int index = in[2 + 4 * run + k] | Packed(in + 66 + run, k, 2) << 8;
      out.SignedPoint(d * (0.5F + Packed(in + 74 + run, k / 2, 4)) * 0.25F,
                      kGridIQ2_S[index], in[34 + 4 * run + k]);
    }
  }
}

// d 2, indices 64, signs and scales as in IQ2_XXS 32.
HWY_INLINE void IQ3_XXS(const uint8_t* in, Output& out) {
  const float d = Half(in);
  for (int run = 0; run < 8; ++run) {
    const auto word = Number<uint32_t>(in + 66 + 4 * run);
    const float scale = d * (0.5F + (word >> 28)) * 0.5F;
#pragma GCC unroll 4
    for (int k = 0; k < 4; ++k) {
      const uint8_t* pair = in + 2 + 8 * run + 2 * k;
      out.SignedPoint(scale,
                      Joined(kGridIQ3_XXS[pair[0]], kGridIQ3_XXS[pair[1]]),
                      EvenSigns(word >> 7 * k));
    }
  }
}

// d 2, indices 64, their ninth bits 8, signs 32, four-bit scales 4.
HWY_INLINE void IQ3_S(const uint8_t* in, Output& out) {
  const float d = Half(in);
  for (int run = 0; run < 8; ++run) {
    const float scale = d * (1 + 2 * Packed(in + 106, run, 4));
    const auto point = [&](int k) HWY_ATTR {
      return kGridIQ3_S[in[2 + 8 * run + k] | Packed(in + 66 + run, k, 1) << 8];
    };
#pragma GCC unroll 4
    for (int k = 0; k < 4; ++k) {
      out.SignedPoint(scale, Joined(point(2 * k), point(2 * k + 1)),
                      in[74 + 4 * run + k]);
    }
  }
}

// d 2, indices 32, and 2 for each run of 32: its four indices' top three bits,
// a three-bit scale and the direction of its move.
HWY_INLINE void IQ1_S(const uint8_t* in, Output& out) {
  const float d = Half(in);
  for (int run = 0; run < 8; ++run) {
    const int word = Number<uint16_t>(in + 34 + 2 * run);
    const float scale = d * (2 * (word >> 12 & 7) + 1);
#pragma GCC unroll 4
    for (int k = 0; k < 4; ++k) {
      out.MovedPoint(scale, in[2 + 4 * run + k] | (word >> 3 * k & 7) << 8,
                     word >= 0x8000);
    }
  }
}

// Indices 32, nibbles with their top three bits and a direction 16, and 2 for
// each run of 64: four three-bit scales below a quarter of d's bits.
HWY_INLINE void IQ1_M(const uint8_t* in, Output& out) {
  uint32_t half = 0;
  for (int run = 0; run < 4; ++run) half |= in[49 + 2 * run] >> 4 << 4 * run;
  const float d = HalfToFloat(half);
  for (int run = 0; run < 4; ++run) {
    const int scales = Number<uint16_t>(in + 48 + 2 * run);
#pragma GCC unroll 8
    for (int k = 0; k < 8; ++k) {
      const int nibble = Packed(in + 32 + 4 * run, k, 4);
      out.MovedPoint(d * (2 * (scales >> k / 2 * 3 & 7) + 1),
                     in[8 * run + k] | (nibble & 7) << 8, nibble >= 8);
    }
  }
}

template <void (*kDecode)(const uint8_t*, Output&)>
HWY_NOINLINE void Each(Blocks blocks, char* start) {
  Output out(start);
  const auto* in = reinterpret_cast<const uint8_t*>(blocks.bytes);
  for (size_t i = 0; i < blocks.count; ++i, in += blocks.size_bytes)
    kDecode(in, out);
}

}  // namespace

void DecodeBlocks(Codec codec, Blocks blocks, char* out) {
  switch (codec) {
    case Codec::kQ4_0:
      return Each<Q4_0>(blocks, out);
    case Codec::kQ4_1:
      return Each<Q4_1>(blocks, out);
    case Codec::kQ5_0:
      return Each<Q5_0>(blocks, out);
    case Codec::kQ5_1:
      return Each<Q5_1>(blocks, out);
    case Codec::kQ8_0:
      return Each<Q8_0>(blocks, out);
    case Codec::kQ2_K:
      return Each<Q2_K>(blocks, out);
    case Codec::kQ3_K:
      return Each<Q3_K>(blocks, out);
    case Codec::kQ4_K:
      return Each<Q4_K>(blocks, out);
    case Codec::kQ5_K:
      return Each<Q5_K>(blocks, out);
    case Codec::kQ6_K:
      return Each<Q6_K>(blocks, out);
    case Codec::kQ8_K:
      return Each<Q8_K>(blocks, out);
    case Codec::kIQ2_XXS:
      return Each<IQ2_XXS>(blocks, out);
    case Codec::kIQ2_XS:
      return Each<IQ2_XS>(blocks, out);
    case Codec::kIQ3_XXS:
      return Each<IQ3_XXS>(blocks, out);
    case Codec::kIQ1_S:
      return Each<IQ1_S>(blocks, out);
    case Codec::kIQ4_NL:
      return Each<IQ4_NL>(blocks, out);
    case Codec::kIQ3_S:
      return Each<IQ3_S>(blocks, out);
    case Codec::kIQ2_S:
      return Each<IQ2_S>(blocks, out);
    case Codec::kIQ4_XS:
      return Each<IQ4_XS>(blocks, out);
    case Codec::kIQ1_M:
      return Each<IQ1_M>(blocks, out);
    case Codec::kTQ1_0:
      return Each<TQ1_0>(blocks, out);
    case Codec::kTQ2_0:
      return Each<TQ2_0>(blocks, out);
    case Codec::kMXFP4:
      return Each<MXFP4>(blocks, out);
    case Codec::kNVFP4:
      return Each<NVFP4>(blocks, out);
    case Codec::kQ1_0:
      return Each<Q1_0>(blocks, out);
  }
}

void MultiplyFloats(float factor, size_t count, char* values) {
  Output out(values);
  for (const char* end = values + count * sizeof(float); values < end;
       values += 8 * sizeof(float)) {
    float run[8];
    std::memcpy(run, values, sizeof(run));
    out.Put<8>([&](int i) HWY_ATTR {
      return hn::Mul(hn::LoadU(kFloats, run + i), hn::Set(kFloats, factor));
    });
  }
}

}  // namespace loadstone::gguf::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace loadstone::gguf {

HWY_EXPORT(DecodeBlocks);
HWY_EXPORT(MultiplyFloats);

void DecodeBlocks(Codec codec, Blocks blocks, char* out) {
  HWY_DYNAMIC_DISPATCH(DecodeBlocks)(codec, blocks, out);
}

void MultiplyFloats(float factor, size_t count, char* values) {
  HWY_DYNAMIC_DISPATCH(MultiplyFloats)(factor, count, values);
}

}  // namespace loadstone::gguf
#endif
