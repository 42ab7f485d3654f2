#ifndef LOADSTONE_CORE_VIEW_LORA_MERGE_INPUTS_H_
#define LOADSTONE_CORE_VIEW_LORA_MERGE_INPUTS_H_

#include <map>
#include <memory>
#include <string>

#include "core/io/byte_file.h"
#include "core/view/view.h"

namespace loadstone {

inline constexpr char kAdapterConfigName[] = "adapter_config.json";
// PEFT puts this before the model's own names.
inline constexpr char kPeftKeyPrefix[] = "base_model.model.";

// An adapter as it is stored.
struct AdapterFiles {
  std::shared_ptr<const ResolvedView> weights;
  // PEFT's config, or null.
  FilePtr config;
};

// What a view's MergeLora steps read besides the model's tensors.
struct MergeInputs {
  // By the names that the steps give.
  std::map<std::string, AdapterFiles> adapters;
  // The model's config.json, or null. It says whether embeddings are tied.
  FilePtr model_config;
  // Whether a merge in a published view below has parted the output layer from
  // the embedding, whatever that config says.
  bool is_untied = false;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_VIEW_LORA_MERGE_INPUTS_H_
