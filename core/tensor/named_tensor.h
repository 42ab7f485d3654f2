#ifndef LOADSTONE_CORE_TENSOR_NAMED_TENSOR_H_
#define LOADSTONE_CORE_TENSOR_NAMED_TENSOR_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/tensor/lazy_tensor.h"

namespace loadstone {

struct Encoding;

// A tensor of a checkpoint or of a view. All text is valid UTF-8.
struct NamedTensor {
  std::string name;
  // Empty for a tensor that cannot be served; `unsupported_reason` says why.
  std::optional<LazyTensor> tensor;
  std::string unsupported_reason;
  // The stored names that it was made from, any top-level key included.
  std::vector<std::string> source_names;
  // Burn's id for the parameter, if the file has one.
  std::optional<uint64_t> parameter_id;
  // Set if the elements are quantised codes.
  std::shared_ptr<const Encoding> encoding;
};

// What a reader finds in a model, and what a view starts from.
struct Checkpoint {
  // "safetensors", "pytorch-zip", "onnx" and so on.
  std::string format;
  // No two have one name.
  std::vector<NamedTensor> tensors;
  std::map<std::string, std::string> metadata;
  std::vector<std::string> warnings;
  // Matters only if there are no `tensors`: where the file holds tensor data
  // all the same. An empty result would pass for the model, so reads fail.
  std::string why_none_listed;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_TENSOR_NAMED_TENSOR_H_
