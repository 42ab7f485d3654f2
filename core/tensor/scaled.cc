#include "core/tensor/scaled.h"

#include <cmath>
#include <cstring>
#include <limits>
#include <memory>
#include <utility>

#include "absl/strings/str_format.h"
#include "core/base/status.h"
#include "core/tensor/computation.h"
#include "core/tensor/kernels/scaling.h"

namespace loadstone {
namespace {

// `input` has elements of type T. Its last axis makes the matrix's rows, so
// that a cut along it is still read in tiles.
template <typename T>
class AffineMap : public Computation {
 public:
  AffineMap(const LazyTensor& input, T factor, T offset)
      : Computation({.formula = absl::StrFormat("x * %a + %a", factor, offset),
                     .inputs = {input},
                     .dtype = input.dtype(),
                     .rows = input.element_count() / RowLength(input),
                     .columns = RowLength(input)}),
        factor_(factor),
        offset_(offset == 0 ? -T{0} : offset) {}

  absl::Status Compute(const Tile& tile, TileMemory& memory,
                       char* out) const override {
    ASSIGN_OR_RETURN(T* const values,
                     memory.Read<T>(input(0), description().columns, tile));
    kernels::ScaleAndOffset(values, tile.element_count(), factor_, offset_);
    std::memcpy(out, values, tile.element_count() * sizeof(T));
    return absl::OkStatus();
  }

 private:
  static int64_t RowLength(const LazyTensor& tensor) {
    return tensor.element_count() > 1 ? tensor.shape().back() : 1;
  }

  const T factor_;
  const T offset_;
};

}  // namespace

absl::StatusOr<LazyTensor> Scaled(const LazyTensor& tensor, double factor,
                                  double offset) {
  if (tensor.dtype() == DATA_TYPE_F64) {
    return LazyTensor::Computed(
        std::make_shared<const AffineMap<double>>(tensor, factor, offset),
        tensor.shape());
  }
  for (const double number : {factor, offset}) {
    if (std::abs(number) > std::numeric_limits<float>::max()) {
      return Error(reason::kStepNotApplicable, number,
                   " is too large for F32; cast the tensor to F64 first");
    }
  }
  ASSIGN_OR_RETURN(const LazyTensor singles, tensor.Cast(DATA_TYPE_F32));
  ASSIGN_OR_RETURN(
      const LazyTensor scaled,
      LazyTensor::Computed(
          std::make_shared<const AffineMap<float>>(
              singles, static_cast<float>(factor), static_cast<float>(offset)),
          tensor.shape()));
  return scaled.Cast(tensor.dtype());
}

}  // namespace loadstone
