#ifndef LOADSTONE_CORE_FORMATS_QUANTIZED_COMPANIONS_H_
#define LOADSTONE_CORE_FORMATS_QUANTIZED_COMPANIONS_H_

#include <vector>

#include "core/tensor/named_tensor.h"

namespace loadstone::quantized {

// A weight that a checkpoint stores as several tensors. All can be served.
struct QuantizedWeight {
  const NamedTensor* codes = nullptr;
  // What it takes to decode them: scales, zero points, code books and the
  // like.
  std::vector<const NamedTensor*> companions;
};

// Recognises them by the names and types that the quantizing libraries use,
// whether or not we decode their scheme. The result points into `checkpoint`.
std::vector<QuantizedWeight> FindQuantizedWeights(const Checkpoint& checkpoint);

}  // namespace loadstone::quantized

#endif  // LOADSTONE_CORE_FORMATS_QUANTIZED_COMPANIONS_H_
