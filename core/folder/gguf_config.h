#ifndef LOADSTONE_CORE_FOLDER_GGUF_CONFIG_H_
#define LOADSTONE_CORE_FOLDER_GGUF_CONFIG_H_

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/base/context.h"
#include "core/tensor/named_tensor.h"

// A GGUF model comes with no config.json, since its metadata is its config.
namespace loadstone {

// Whether a view has given a GGUF model's tensors transformers' names. Under
// any others, a config would make transformers load random weights.
bool HasTransformersNames(absl::Span<const NamedTensor> tensors);

// The text of transformers' config.json for a Llama with this `metadata` and
// these `stored` tensors, of which it may read the few rotary factors.
//
// EXPORT_UNSUPPORTED: transformers' Llama cannot stand for this model.
absl::StatusOr<std::string> MakeLlamaConfig(
    const std::map<std::string, std::string>& metadata,
    absl::Span<const NamedTensor> stored, const Context& context);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_FOLDER_GGUF_CONFIG_H_
