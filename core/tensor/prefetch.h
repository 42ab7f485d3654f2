#ifndef LOADSTONE_CORE_TENSOR_PREFETCH_H_
#define LOADSTONE_CORE_TENSOR_PREFETCH_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "core/base/context.h"
#include "core/tensor/named_tensor.h"

namespace loadstone {

// Brings the stored bytes that `tensors` are made from into the disk cache, or
// for a local file into the kernel's. Nothing is converted or computed. Every
// few megabytes, `report` is told how many of the tensors' bytes are done.
absl::Status Prefetch(absl::Span<const NamedTensor> tensors,
                      absl::FunctionRef<absl::Status(uint64_t)> report,
                      const Context& context);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_TENSOR_PREFETCH_H_
