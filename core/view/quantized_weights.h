#ifndef LOADSTONE_CORE_VIEW_QUANTIZED_WEIGHTS_H_
#define LOADSTONE_CORE_VIEW_QUANTIZED_WEIGHTS_H_

#include <vector>

#include "absl/strings/string_view.h"
#include "core/tensor/named_tensor.h"

namespace loadstone::view {

// A weight that a checkpoint stores as several tensors. All can be served.
struct QuantizedWeight {
  const NamedTensor* codes = nullptr;
  // What it takes to decode them: scales, zero points, code books and the
  // like. Never empty.
  std::vector<const NamedTensor*> scales;
};

// Recognises them by the names and types that the quantizing libraries use. The
// result points into `checkpoint`.
std::vector<QuantizedWeight> FindQuantizedWeights(const Checkpoint& checkpoint);

// Whether a quantized model's tensor of this name scales a layer's input or the
// attention cache. No stored codes depend on it.
bool IsActivationScale(absl::string_view name);

}  // namespace loadstone::view

#endif  // LOADSTONE_CORE_VIEW_QUANTIZED_WEIGHTS_H_
