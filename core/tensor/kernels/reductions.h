#ifndef LOADSTONE_CORE_TENSOR_KERNELS_REDUCTIONS_H_
#define LOADSTONE_CORE_TENSOR_KERNELS_REDUCTIONS_H_

#include <cstddef>
#include <cstdint>
#include <limits>

namespace loadstone::kernels {

struct Moments {
  uint64_t finite_count = 0;
  uint64_t nan_count = 0;
  uint64_t zero_count = 0;
  // The rest is of the finite values.
  double min = std::numeric_limits<double>::infinity();
  double max = -std::numeric_limits<double>::infinity();
  double mean = 0;
  // The sum of the squared distances from the mean.
  double squared_deviations = 0;
};

// Passes over `values` twice, so they should fit the CPU's cache. The order of
// the sums, and so their last bits, depends on the CPU's vector width.
Moments MomentsOf(const double* values, size_t count);

// Adds each finite value to one of `bin_count` equal bins from `min` to `max`,
// between which all of them lie.
void CountInBins(const double* values, size_t count, double min, double max,
                 uint64_t* bins, size_t bin_count);

// Gives a well-mixed hash of each element of `width` bytes, which is a power of
// two up to 16. `in` needs no alignment.
void HashElements(size_t width, const char* in, uint64_t* out, size_t count);

}  // namespace loadstone::kernels

#endif  // LOADSTONE_CORE_TENSOR_KERNELS_REDUCTIONS_H_
