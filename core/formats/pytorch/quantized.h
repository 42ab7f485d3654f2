#ifndef LOADSTONE_CORE_FORMATS_PYTORCH_QUANTIZED_H_
#define LOADSTONE_CORE_FORMATS_PYTORCH_QUANTIZED_H_

#include <optional>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "core/tensor/encoding.h"
#include "core/tensor/named_tensor.h"

// torch's own quantised tensors, which hold their scales within them.
namespace loadstone::pytorch {

// The encoding of a tensor whose elements are (code - zero point) * scale. With
// an `axis` the two are vectors along it, and otherwise scalars.
//
// TENSOR_UNSUPPORTED: their shapes or types are otherwise.
absl::StatusOr<Encoding> AffineEncoding(LazyTensor codes, LazyTensor scales,
                                        LazyTensor zero_points,
                                        std::optional<int64_t> axis);

// Gives the quantised tensors among `tensors` their encodings, which are by
// position. A quantised layer's bias and output scale become parts too.
void AttachEncodings(std::vector<std::pair<size_t, Encoding>> encodings,
                     std::vector<NamedTensor>& tensors);

}  // namespace loadstone::pytorch

#endif  // LOADSTONE_CORE_FORMATS_PYTORCH_QUANTIZED_H_
