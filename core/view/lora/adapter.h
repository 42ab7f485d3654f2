#ifndef LOADSTONE_CORE_VIEW_LORA_ADAPTER_H_
#define LOADSTONE_CORE_VIEW_LORA_ADAPTER_H_

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/context.h"
#include "core/tensor/named_tensor.h"
#include "core/view/lora/merge_inputs.h"
#include "core/view/lora/peft_config.h"
#include "loadstone/v1/view.pb.h"

// Sorts an adapter's tensors by what they mean, whichever library named them.
// Pointers lead into the AdapterFiles, and to tensors that can be served.
namespace loadstone::view::lora {

// What an adapter adds to one layer.
struct Module {
  // The layer's name in the model that was trained.
  std::string name;
  // Whether `name` has underscores for dots, as kohya writes it.
  bool is_flat = false;
  bool is_embedding = false;
  // Whether it is the output projection inside a MultiheadAttention.
  bool is_attention_output = false;
  // LoRA's A and B. Both are set, and have two axes or more.
  const NamedTensor* down = nullptr;
  const NamedTensor* up = nullptr;
  // These may be null.
  const NamedTensor* bias = nullptr;
  const NamedTensor* magnitudes = nullptr;
  const NamedTensor* alpha = nullptr;
};

// A tensor that takes the place of the model's.
struct Replacement {
  enum class Kind {
    // It is loaded into the model's tensor, and so into all that is tied to it.
    kInPlace,
    // The same, for what a module held before it was copied for training. A new
    // head has no such place, and needs none.
    kOriginal,
    // It belongs to the trained copy of a module, which is tied to nothing.
    kSaved,
  };

  std::string name;
  Kind kind;
  const NamedTensor* stored;
};

// What an adapter has for one model.
struct Network {
  std::optional<PeftConfig> config;
  // In the natural order of their keys.
  std::vector<Module> modules;
  std::vector<Replacement> replacements;
};

// By the pipeline's component, such as "unet". That is empty where the file
// names none.
using Adapter = std::map<std::string, Network>;

// The part of the adapter that `step` chooses, which is not empty.
//
// FORMAT_UNSUPPORTED: it is no plain LoRA. FILE_MISSING: it lacks its config.
// FILE_MALFORMED, STEP_NOT_APPLICABLE, INVALID_PATTERN, TENSOR_UNSUPPORTED.
absl::StatusOr<Adapter> ParseAdapter(const AdapterFiles& files,
                                     const v1::MergeLora& step,
                                     const Context& context);

// The keys that ParseAdapter() would give, even if it would fail.
absl::StatusOr<std::set<std::string>> ChosenComponents(
    const AdapterFiles& files, const v1::MergeLora& step,
    const Context& context);

}  // namespace loadstone::view::lora

#endif  // LOADSTONE_CORE_VIEW_LORA_ADAPTER_H_
