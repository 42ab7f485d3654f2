#ifndef LOADSTONE_CORE_FORMATS_PYTORCH_TENSOR_LIST_H_
#define LOADSTONE_CORE_FORMATS_PYTORCH_TENSOR_LIST_H_

#include "absl/status/statusor.h"
#include "core/formats/common/read_options.h"
#include "core/formats/pytorch/members.h"
#include "core/tensor/named_tensor.h"

namespace loadstone::pytorch {

// Names the tensors under a top-level key, each under every path of items that
// leads to it. Any other tensor data there is named in a warning.
absl::StatusOr<Checkpoint> ListTensors(MemberTree& tree,
                                       const ReadOptions& options);

}  // namespace loadstone::pytorch

#endif  // LOADSTONE_CORE_FORMATS_PYTORCH_TENSOR_LIST_H_
