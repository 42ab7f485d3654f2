#ifndef LOADSTONE_CORE_TENSOR_QUANTIZED_REGROUP_H_
#define LOADSTONE_CORE_TENSOR_QUANTIZED_REGROUP_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/tensor/encoding.h"

// Cuts and joins weights that stay quantised. Axes and bounds are those of the
// plain weight, and the caller has checked them. The encodings have no refusal.
//
// STEP_NOT_APPLICABLE says why the weight's blocks do not allow it.
namespace loadstone {

absl::StatusOr<Encoding> CutEncoding(const Encoding& whole, int axis,
                                     int64_t start, int64_t stop);

// The result's parts have the names of the first member's. Where each member
// has one scale for all its rows, the result has one for each row. With
// `lists_scales` it has one for each member, along any axis that they have.
absl::StatusOr<Encoding> JoinEncodings(
    absl::Span<const Encoding* const> members, int axis, bool lists_scales);
// Joins along a new first axis.
absl::StatusOr<Encoding> StackEncodings(
    absl::Span<const Encoding* const> members);

// The same stored tensors, for the weight with its last two axes swapped.
Encoding TransposeEncoding(Encoding encoding);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_TENSOR_QUANTIZED_REGROUP_H_
