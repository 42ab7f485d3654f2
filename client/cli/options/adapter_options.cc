#include "client/cli/options/adapter_options.h"

#include <cmath>
#include <string>

#include "absl/strings/numbers.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace loadstone::cli {
namespace {

// A model's name may hold any character, so the weight cannot be a part of it.
absl::StatusOr<v1::MergeLora*> LastMerge(v1::View& view) {
  if (view.steps().empty() || !view.steps().rbegin()->has_merge_lora()) {
    return Error(reason::kInvalidRequest,
                 "it must follow the --merge-lora that it is for");
  }
  return view.mutable_steps()->rbegin()->mutable_merge_lora();
}

}  // namespace

Options AdapterOptions(v1::View& view) {
  return {
      {"--merge-lora", "ADAPTER", "Add a LoRA adapter, which is any model name",
       [&view](const std::string& adapter) {
         view.add_steps()->mutable_merge_lora()->set_adapter(adapter);
         return absl::OkStatus();
       }},
      {"--lora-weight", "NUMBER", "Multiply the scale of the adapter before it",
       [&view](const std::string& text) -> absl::Status {
         ASSIGN_OR_RETURN(v1::MergeLora* const merge, LastMerge(view));
         double weight = 0;
         if (!absl::SimpleAtod(text, &weight) || !std::isfinite(weight)) {
           return Error(reason::kInvalidRequest, Quote(text),
                        " is not a number, such as 0.8");
         }
         merge->set_weight(weight);
         return absl::OkStatus();
       }},
      {"--lora-component", "NAME",
       "Merge only that adapter's part for unet, text_encoder, ...",
       [&view](const std::string& component) -> absl::Status {
         ASSIGN_OR_RETURN(v1::MergeLora* const merge, LastMerge(view));
         merge->set_component(component);
         return absl::OkStatus();
       }},
      {"--fold-weight-norm", "", "Make weight_g and weight_v into weight",
       [&view](const std::string&) {
         view.add_steps()->mutable_fold_weight_norm();
         return absl::OkStatus();
       }}};
}

}  // namespace loadstone::cli
