#ifndef LOADSTONE_CORE_TENSOR_KERNELS_INTEGER_CASTS_H_
#define LOADSTONE_CORE_TENSOR_KERNELS_INTEGER_CASTS_H_

#include <cstddef>
#include <cstdint>

// Casts to and from integers, by way of "wide" values: an int64_t each, which
// for U64 holds its bits. Byte buffers need no alignment.
namespace loadstone::kernels {

// A format of under 8 bits takes the low end of a byte. One bit means bool,
// which holds every value: any but zero is true.
struct IntegerFormat {
  int bits;
  bool is_signed;
};

void WidenIntegers(IntegerFormat from, const char* in, int64_t* wide,
                   size_t count);
// The values must fit.
void NarrowIntegers(IntegerFormat to, const int64_t* wide, char* out,
                    size_t count);
// How many values come before the first that does not fit.
size_t CountFitting(IntegerFormat from, IntegerFormat to, const int64_t* wide,
                    size_t count);

void IntegersToF32(IntegerFormat from, const int64_t* wide, char* out,
                   size_t count);
void IntegersToF64(IntegerFormat from, const int64_t* wide, char* out,
                   size_t count);
// Rounds towards zero. Stops at a value that does not fit, NaN included, and
// returns how many it has done.
size_t TruncateDoubles(IntegerFormat to, const double* in, int64_t* wide,
                       size_t count);

}  // namespace loadstone::kernels

#endif  // LOADSTONE_CORE_TENSOR_KERNELS_INTEGER_CASTS_H_
