#ifndef LOADSTONE_CORE_FOLDER_FP8_CONFIG_H_
#define LOADSTONE_CORE_FOLDER_FP8_CONFIG_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/tensor/named_tensor.h"

namespace loadstone {

// The `quantization_config`, as JSON, with which transformers loads `tensors`
// once a Quantize step has made blocks of `side`, or a scale for each row if
// `side` is 0. Empty if no tensor is quantised.
//
// STEP_NOT_APPLICABLE: a weight is quantised otherwise, or its scales are not
// where transformers looks for them.
absl::StatusOr<std::string> MakeFp8Config(absl::Span<const NamedTensor> tensors,
                                          int64_t side);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_FOLDER_FP8_CONFIG_H_
