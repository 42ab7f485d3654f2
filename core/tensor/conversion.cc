#include "core/tensor/conversion.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>

#include "absl/strings/str_format.h"
#include "core/base/status.h"
#include "core/tensor/kernels/bit_operations.h"
#include "core/tensor/kernels/float_casts.h"
#include "core/tensor/kernels/integer_casts.h"

namespace loadstone {
namespace {

// Elements converted at a time, so that intermediate values stay in L1.
constexpr size_t kBlock = 1024;

template <typename T>
char* BytesOf(T* values) {
  return reinterpret_cast<char*>(values);
}

kernels::SmallFloat SmallFloatOf(DataType type) {
  switch (type) {
    case DATA_TYPE_F8_E4M3:
      return kernels::SmallFloat::kE4M3;
    case DATA_TYPE_F8_E5M2:
      return kernels::SmallFloat::kE5M2;
    case DATA_TYPE_F8_E4M3FNUZ:
      return kernels::SmallFloat::kE4M3Fnuz;
    case DATA_TYPE_F8_E5M2FNUZ:
      return kernels::SmallFloat::kE5M2Fnuz;
    case DATA_TYPE_F6_E2M3:
      return kernels::SmallFloat::kE2M3;
    case DATA_TYPE_F6_E3M2:
      return kernels::SmallFloat::kE3M2;
    case DATA_TYPE_F4:
      return kernels::SmallFloat::kE2M1;
    default:
      return kernels::SmallFloat::kE8M0;
  }
}

kernels::IntegerFormat IntegerFormatOf(DataType type) {
  if (type == DATA_TYPE_BOOL) return {.bits = 1, .is_signed = false};
  return {BitWidth(type), KindOf(type) == TypeKind::kSigned};
}

absl::Status CannotHold(DataType type, const std::string& value) {
  return Error(reason::kValueOutOfRange, "the type ", DataTypeName(type),
               " cannot hold the value ", value,
               "; cast to a wider type, or leave this tensor out of the cast");
}

// `from` is any real type but F32.
void ToF32(DataType from, const char* in, char* out, size_t count) {
  if (!IsFloat(from)) {
    int64_t wide[kBlock];
    kernels::WidenIntegers(IntegerFormatOf(from), in, wide, count);
    kernels::IntegersToF32(IntegerFormatOf(from), wide, out, count);
  } else if (from == DATA_TYPE_F64) {
    kernels::F64ToF32(in, out, count);
  } else if (from == DATA_TYPE_F16) {
    kernels::F16ToF32(in, out, count);
  } else if (from == DATA_TYPE_BF16) {
    kernels::Bf16ToF32(in, out, count);
  } else {
    kernels::SmallFloatToF32(SmallFloatOf(from), in, out, count);
  }
}

// `from` is any real type but F64.
void ToF64(DataType from, const char* in, char* out, size_t count) {
  if (!IsFloat(from)) {
    int64_t wide[kBlock];
    kernels::WidenIntegers(IntegerFormatOf(from), in, wide, count);
    kernels::IntegersToF64(IntegerFormatOf(from), wide, out, count);
    return;
  }
  float singles[kBlock];
  if (from != DATA_TYPE_F32) {
    ToF32(from, in, BytesOf(singles), count);
    in = BytesOf(singles);
  }
  kernels::F32ToF64(in, out, count);
}

// Rounds to F32 first and so sometimes twice, as torch does.
absl::Status ToNarrowFloat(DataType from, DataType to, const char* in,
                           char* out, size_t count) {
  float singles[kBlock];
  if (from != DATA_TYPE_F32) {
    ToF32(from, in, BytesOf(singles), count);
    in = BytesOf(singles);
  }
  if (to == DATA_TYPE_F16) {
    kernels::F32ToF16(in, out, count);
  } else if (to == DATA_TYPE_BF16) {
    kernels::F32ToBf16(in, out, count);
  } else {
    kernels::F32ToSmallFloat(SmallFloatOf(to), in, out, count);
    if (BitWidth(to) < 8 &&
        absl::string_view(out, count).find(kernels::kMissingNan) !=
            absl::string_view::npos) {
      return CannotHold(to, "nan");
    }
  }
  return absl::OkStatus();
}

absl::Status FloatToInteger(DataType from, DataType to, const char* in,
                            char* out, size_t count) {
  double values[kBlock];
  if (from == DATA_TYPE_F64) {
    std::copy_n(in, count * sizeof(double), BytesOf(values));
  } else {
    ToF64(from, in, BytesOf(values), count);
  }
  int64_t wide[kBlock];
  const size_t done =
      kernels::TruncateDoubles(IntegerFormatOf(to), values, wide, count);
  if (done < count)
    return CannotHold(to, absl::StrFormat("%.17g", values[done]));
  kernels::NarrowIntegers(IntegerFormatOf(to), wide, out, count);
  return absl::OkStatus();
}

absl::Status IntegerToInteger(DataType from, DataType to, const char* in,
                              char* out, size_t count) {
  int64_t wide[kBlock];
  kernels::WidenIntegers(IntegerFormatOf(from), in, wide, count);
  const size_t fitting = kernels::CountFitting(
      IntegerFormatOf(from), IntegerFormatOf(to), wide, count);
  if (fitting < count) {
    return CannotHold(to,
                      from == DATA_TYPE_U64
                          ? absl::StrCat(static_cast<uint64_t>(wide[fitting]))
                          : absl::StrCat(wide[fitting]));
  }
  kernels::NarrowIntegers(IntegerFormatOf(to), wide, out, count);
  return absl::OkStatus();
}

absl::Status Cast(DataType from, DataType to, const char* in, char* out,
                  size_t count) {
  if (to == DATA_TYPE_C64) {
    kernels::F64ToF32(in, out, 2 * count);
  } else if (to == DATA_TYPE_C128) {
    kernels::F32ToF64(in, out, 2 * count);
  } else if (to == DATA_TYPE_F64) {
    ToF64(from, in, out, count);
  } else if (to == DATA_TYPE_F32) {
    ToF32(from, in, out, count);
  } else if (IsFloat(to)) {
    return ToNarrowFloat(from, to, in, out, count);
  } else if (IsFloat(from)) {
    return FloatToInteger(from, to, in, out, count);
  } else {
    return IntegerToInteger(from, to, in, out, count);
  }
  return absl::OkStatus();
}

absl::Status ConvertBlock(const Conversion& conversion, const char* in,
                          char* out, size_t count) {
  if (conversion.kind == Conversion::Kind::kCast) {
    return Cast(conversion.from, conversion.to, in, out, count);
  }
  const size_t width = UnpackedWidth(conversion.from);
  const size_t halves = KindOf(conversion.from) == TypeKind::kComplex ? 2 : 1;
  if (conversion.kind == Conversion::Kind::kByteSwap) {
    kernels::SwapBytes(width / halves, in, out, count * halves);
  } else if (conversion.kind == Conversion::Kind::kConjugate) {
    kernels::FlipTopBits(width, in, out, count);
  } else if (IsInteger(conversion.from)) {
    kernels::NegateIntegers(width, in, out, count);
  } else {
    kernels::FlipTopBits(width / halves, in, out, count * halves);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Convert(absl::Span<const Conversion> chain, const char* in,
                     char* out, size_t count) {
  constexpr size_t kWidest = 16;
  alignas(64) char between[2][kBlock * kWidest];
  const size_t in_width = UnpackedWidth(chain.back().from);
  const size_t out_width = UnpackedWidth(chain.front().to);
  for (size_t done = 0; done < count; done += kBlock) {
    const char* source = in + done * in_width;
    for (size_t step = chain.size(); step-- > 0;) {
      char* target = step == 0 ? out + done * out_width : between[step % 2];
      RETURN_IF_ERROR(ConvertBlock(chain[step], source, target,
                                   std::min(kBlock, count - done)));
      source = target;
    }
  }
  return absl::OkStatus();
}

}  // namespace loadstone
