#include "core/tensor/kernels/integer_casts.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/tensor/kernels/words.h"

namespace loadstone::kernels {
namespace {

bool IsBool(IntegerFormat format) { return format.bits == 1; }
bool IsU64(IntegerFormat format) {
  return format.bits == 64 && !format.is_signed;
}
size_t WidthOf(IntegerFormat format) { return (format.bits + 7) / 8; }
int ValueBits(IntegerFormat format) {
  return format.bits - (format.is_signed ? 1 : 0);
}

template <typename Float>
void IntegersTo(IntegerFormat from, const int64_t* wide, char* out,
                size_t count) {
  for (size_t i = 0; i < count; ++i) {
    StoreAt(out, i,
            IsU64(from) ? static_cast<Float>(static_cast<uint64_t>(wide[i]))
                        : static_cast<Float>(wide[i]));
  }
}

}  // namespace

void WidenIntegers(IntegerFormat from, const char* in, int64_t* wide,
                   size_t count) {
  if (IsBool(from)) {
    for (size_t i = 0; i < count; ++i) wide[i] = in[i] != 0 ? 1 : 0;
    return;
  }
  // (x ^ sign) - sign extends the sign bit of x through the higher bits.
  const uint64_t sign = from.is_signed ? uint64_t{1} << (from.bits - 1) : 0;
  WithWord(WidthOf(from), [=]<typename Word>(Word) {
    for (size_t i = 0; i < count; ++i) {
      wide[i] = static_cast<int64_t>((LoadAt<Word>(in, i) ^ sign) - sign);
    }
  });
}

void NarrowIntegers(IntegerFormat to, const int64_t* wide, char* out,
                    size_t count) {
  if (IsBool(to)) {
    for (size_t i = 0; i < count; ++i) out[i] = wide[i] != 0 ? 1 : 0;
    return;
  }
  const uint64_t mask = ~uint64_t{0} >> (64 - to.bits);
  WithWord(WidthOf(to), [=]<typename Word>(Word) {
    for (size_t i = 0; i < count; ++i) {
      StoreAt(out, i, static_cast<Word>(wide[i] & mask));
    }
  });
}

size_t CountFitting(IntegerFormat from, IntegerFormat to, const int64_t* wide,
                    size_t count) {
  if (IsBool(to)) return count;
  const int64_t most =
      std::numeric_limits<int64_t>::max() >> std::max(63 - ValueBits(to), 0);
  // A U64 that looks negative is too large for every other type.
  const int64_t least = to.is_signed && !IsU64(from) ? -most - 1 : 0;
  return std::find_if(wide, wide + count,
                      [=](int64_t v) { return v < least || v > most; }) -
         wide;
}

void IntegersToF32(IntegerFormat from, const int64_t* wide, char* out,
                   size_t count) {
  IntegersTo<float>(from, wide, out, count);
}

void IntegersToF64(IntegerFormat from, const int64_t* wide, char* out,
                   size_t count) {
  IntegersTo<double>(from, wide, out, count);
}

size_t TruncateDoubles(IntegerFormat to, const double* in, int64_t* wide,
                       size_t count) {
  if (IsBool(to)) {
    for (size_t i = 0; i < count; ++i) wide[i] = in[i] != 0 ? 1 : 0;
    return count;
  }
  // The nearest doubles on either side that do not fit.
  const double above = std::ldexp(1.0, ValueBits(to));
  const double least = to.is_signed ? -above : 0;
  const double below = std::min(least - 1, std::nextafter(least, -HUGE_VAL));
  for (size_t i = 0; i < count; ++i) {
    if (!(in[i] > below && in[i] < above)) return i;
    wide[i] = IsU64(to) ? static_cast<int64_t>(static_cast<uint64_t>(in[i]))
                        : static_cast<int64_t>(in[i]);
  }
  return count;
}

}  // namespace loadstone::kernels
