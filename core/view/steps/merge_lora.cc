#include <cmath>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/tensor/low_rank_sum.h"
#include "core/tensor/normalized.h"
#include "core/tensor/working_type.h"
#include "core/view/lora/adapter.h"
#include "core/view/lora/merge_inputs.h"
#include "core/view/lora/places.h"
#include "core/view/lora/scales.h"
#include "core/view/lora/targets.h"
#include "core/view/lora/ties.h"
#include "core/view/segments.h"
#include "core/view/steps/common.h"
#include "core/view/steps/computed_weights.h"
#include "core/view/steps/steps.h"

namespace loadstone::view {
namespace lora {
namespace {

// A is [experts, rank, inputs], but B is [outputs, rank, experts].
absl::StatusOr<LowRankDelta> DeltaOf(const Target& target) {
  const LazyTensor& a = *target.module->down->tensor;
  const LazyTensor& b = *target.module->up->tensor;
  const int64_t inputs = a.element_count() / a.shape()[0];
  ASSIGN_OR_RETURN(const LazyTensor down,
                   a.Reshape({target.experts, target.rank, inputs}));
  ASSIGN_OR_RETURN(const LazyTensor up,
                   b.Reshape({b.shape()[0], target.rank, target.experts}));
  const bool flip = target.is_transposed;
  ASSIGN_OR_RETURN(const LazyTensor left,
                   flip ? down.Permute({0, 2, 1}) : up.Permute({2, 0, 1}));
  ASSIGN_OR_RETURN(const LazyTensor right, flip ? up.Permute({2, 1, 0}) : down);
  return LowRankDelta{left, right, target.scale, target.rounds_delta};
}

absl::StatusOr<LazyTensor> MergedWeight(const LazyTensor& weight,
                                        const Target& target) {
  ASSIGN_OR_RETURN(LowRankDelta delta, DeltaOf(target));
  const NamedTensor* magnitudes = target.module->magnitudes;
  if (magnitudes == nullptr) return LowRankSum(weight, delta, weight.dtype());
  // DoRA rounds nothing until each output channel has its magnitude.
  delta.rounded = false;
  ASSIGN_OR_RETURN(const LazyTensor sum,
                   LowRankSum(weight, delta, WorkingType(weight.dtype())));
  return Normalized(sum, *magnitudes->tensor,
                    target.is_transposed ? 1 : delta.right.shape()[2],
                    weight.dtype());
}

// The scaled `added` is a product too, of one row.
absl::StatusOr<LazyTensor> MergedBias(const LazyTensor& bias,
                                      const LazyTensor& added, double scale) {
  ASSIGN_OR_RETURN(const LazyTensor one,
                   LazyTensor::FromBytes("\x01", DATA_TYPE_U8, {1, 1, 1}));
  ASSIGN_OR_RETURN(const LazyTensor row,
                   added.Reshape({1, 1, added.element_count()}));
  return LowRankSum(bias, {one, row, scale}, bias.dtype());
}

// Does to the workspace's entries what PEFT does to a model when it loads an
// adapter and merges it.
class Merger {
 public:
  Merger(std::optional<bool> tie_option, Workspace& workspace)
      : workspace_(workspace),
        entries_(workspace.entries()),
        places_(entries_),
        ties_(entries_, tie_option) {}

  absl::Status Merge(const Adapter& adapter, double weight) {
    const size_t count = entries_.size();
    for (const auto& [component, network] : adapter) {
      places_.Align(component, network, adapter.size() == 1);
      RETURN_IF_ERROR(ReplaceAll(network));
      ASSIGN_OR_RETURN(std::vector<Target> targets,
                       FindTargets(network, places_, ties_, workspace_));
      RETURN_IF_ERROR(SetScales(network, targets, workspace_));
      // Embeddings come first in a model, which matters if they are tied.
      absl::c_stable_partition(targets, [](const Target& target) {
        return target.module->is_embedding;
      });
      absl::flat_hash_set<size_t> embedded;
      for (Target& target : targets) {
        if (RepeatsEmbedding(target, embedded, network)) continue;
        if (target.module->is_embedding) {
          const std::vector<size_t> group = ties_.GroupOf(target.place);
          embedded.insert(group.begin(), group.end());
        }
        target.scale *= weight;
        RETURN_IF_ERROR(AddDelta(target));
        if (target.module->bias != nullptr) RETURN_IF_ERROR(AddBias(target));
      }
    }
    if (entries_.size() == count) return absl::OkStatus();
    for (const Entry& entry : entries_)
      RETURN_IF_ERROR(workspace_.Stage(entry, entry.name));
    return workspace_.Commit();
  }

 private:
  // With `ensure_weight_tying`, a tied output layer's factors are the
  // embedding's own, saved a second time.
  static bool RepeatsEmbedding(const Target& target,
                               const absl::flat_hash_set<size_t>& embedded,
                               const Network& network) {
    return network.config && network.config->ensure_weight_tying &&
           IsOutputLayerName(target.module->name + ".weight") &&
           embedded.contains(target.place);
  }

  // A trained copy overrules what was loaded in place.
  absl::Status ReplaceAll(const Network& network) {
    for (const bool saved : {false, true}) {
      for (const Replacement& replacement : network.replacements) {
        if ((replacement.kind == Replacement::Kind::kSaved) != saved) continue;
        RETURN_IF_ERROR(workspace_.context().Check());
        RETURN_IF_ERROR(saved ? ReplaceWithCopy(replacement, *network.config)
                              : ReplaceInPlace(replacement));
      }
    }
    return absl::OkStatus();
  }

  absl::Status ReplaceInPlace(const Replacement& replacement) {
    std::optional<size_t> place = places_.Find(replacement.name);
    if (!place && IsOutputLayerName(replacement.name))
      place = ties_.unstored_output();
    if (!place) {
      return replacement.kind == Replacement::Kind::kOriginal
                 ? absl::OkStatus()
                 : places_.NoPlace(*replacement.stored, replacement.name);
    }
    for (const size_t tied : ties_.GroupOf(*place))
      RETURN_IF_ERROR(Replace(entries_[tied], replacement));
    return absl::OkStatus();
  }

  absl::Status ReplaceWithCopy(const Replacement& replacement,
                               const PeftConfig& config) {
    const bool is_embedding = IsEmbeddingName(replacement.name);
    if (config.ensure_weight_tying &&
        (is_embedding || IsOutputLayerName(replacement.name))) {
      return ReplaceInPlace(replacement);
    }
    const std::optional<size_t> place = places_.Find(replacement.name);
    if (!place) return AddHead(replacement);
    if (place == ties_.unstored_output() && config.is_language_model) {
      // The output layer goes on with the weights that the two shared.
      AddEntry(entries_[*place].Derived("lm_head.weight"));
    }
    RETURN_IF_ERROR(Replace(entries_[*place], replacement));
    const std::vector<size_t> group = ties_.GroupOf(*place);
    if (group.size() == 1) return absl::OkStatus();
    workspace_.Warn(absl::StrCat(
        Quote(entries_[*place].name), " is no longer tied to ",
        Quote(entries_[group[1]].name), "; load the two as separate tensors"));
    ties_.Untie(*place);
    return workspace_.Account(entries_[*place], group.size());
  }

  // A module that was trained whole may be new to the model, as a classifier
  // is, or may not have been stored, as a tied output layer. Such a layer lies
  // at the top or one level down; any other is a sign of the wrong model.
  absl::Status AddHead(const Replacement& replacement) {
    const NamedTensor& stored = *replacement.stored;
    const bool is_output = IsOutputLayerName(replacement.name);
    if (!is_output && Segments(replacement.name).size() > 3)
      return places_.NoPlace(stored, replacement.name);
    Entry head = {.name = replacement.name,
                  .tensor = stored.tensor,
                  .lineage = Lineage::Of(stored)};
    if (const auto embedding = ties_.unstored_output();
        embedding && is_output) {
      head = entries_[*embedding].Derived(replacement.name);
      RETURN_IF_ERROR(Replace(head, replacement));
    }
    AddEntry(std::move(head));
    return absl::OkStatus();
  }

  void AddEntry(Entry entry) {
    const bool unties =
        ties_.unstored_output() && IsOutputLayerName(entry.name);
    workspace_.Warn(absl::StrCat(
        "the adapter adds ", entry.Describe(),
        unties ? ", which is no longer tied to the embedding; load it with "
                 "tie_word_embeddings set to false"
               : ", which the model does not have"));
    if (unties) ties_.NoteOutputStored();
    entries_.push_back(std::move(entry));
    places_.NoteAdded();
  }

  absl::Status Replace(Entry& entry, const Replacement& replacement) {
    const NamedTensor& stored = *replacement.stored;
    const LazyTensor& tensor = *stored.tensor;
    if (!entry.tensor || entry.encoding || IsFloat(tensor.dtype()))
      RETURN_IF_ERROR(CheckPlainFloats(entry, workspace_));
    const Shape& before = entry.tensor->shape();
    // Training may have added tokens, or changed the number of labels.
    Shape resized = before;
    if (!before.empty() && tensor.rank() > 0 && tensor.shape()[0] > 0 &&
        (replacement.kind != Replacement::Kind::kInPlace ||
         IsEmbeddingName(replacement.name) ||
         IsOutputLayerName(
             absl::StrCat(ModuleOf(replacement.name), ".weight")))) {
      resized[0] = tensor.shape()[0];
    }
    if (resized != tensor.shape() ||
        KindOf(tensor.dtype()) != KindOf(entry.tensor->dtype())) {
      return NotApplicable(
          "the tensor ", Quote(stored.name), " (", DataTypeName(tensor.dtype()),
          " ", ShapeText(tensor.shape()), ") cannot replace ", entry.Describe(),
          "; check that the adapter is for this model");
    }
    if (resized != before) {
      workspace_.Warn(absl::StrCat("the adapter resizes ", entry.Describe(),
                                   " to ", ShapeText(resized),
                                   "; change the model's config to match"));
    }
    entry.lineage = Lineage::Of(stored);
    return SetComputed(entry, tensor.Cast(entry.tensor->dtype()), {}, 0,
                       workspace_);
  }

  static absl::Status CheckOnePerOutput(const NamedTensor* vector,
                                        const Target& target) {
    const int64_t outputs = target.module->up->tensor->shape()[0];
    if (vector == nullptr ||
        (vector->tensor->element_count() == outputs && target.experts == 1)) {
      return absl::OkStatus();
    }
    return NotApplicable("the tensor ", Quote(vector->name), " ",
                         ShapeText(vector->tensor->shape()),
                         " lacks one element for each of its layer's ", outputs,
                         " outputs; save the adapter again");
  }

  absl::Status AddDelta(const Target& target) {
    RETURN_IF_ERROR(workspace_.context().Check());
    const Module& module = *target.module;
    RETURN_IF_ERROR(CheckOnePerOutput(module.magnitudes, target));
    std::vector<const NamedTensor*> used = {module.down, module.up};
    int64_t norms = 0;
    if (module.magnitudes != nullptr) {
      used.push_back(module.magnitudes);
      norms = module.magnitudes->tensor->element_count();
    }
    for (const size_t place : ties_.GroupOf(target.place)) {
      Entry& entry = entries_[place];
      RETURN_IF_ERROR(CheckPlainFloats(entry, workspace_));
      if (!module.is_embedding && IsEmbeddingName(entry.name)) {
        workspace_.Warn(absl::StrCat(
            Quote(module.name), " is tied to ", Quote(entry.name),
            ", so the merge changes that too, as PEFT's does; the result "
            "differs from the model that was trained"));
      }
      RETURN_IF_ERROR(SetComputed(entry, MergedWeight(*entry.tensor, target),
                                  used, norms, workspace_));
    }
    return absl::OkStatus();
  }

  absl::Status AddBias(const Target& target) {
    const NamedTensor& added = *target.module->bias;
    RETURN_IF_ERROR(CheckOnePerOutput(&added, target));
    const std::optional<size_t> found = places_.Find(*target.module, "bias");
    if (!found) return places_.NoPlace(added, target.module->name + ".bias");
    for (const size_t place : ties_.GroupOf(*found)) {
      Entry& entry = entries_[place];
      RETURN_IF_ERROR(CheckPlainFloats(entry, workspace_));
      RETURN_IF_ERROR(
          entry.tensor->element_count() == added.tensor->element_count()
              ? SetComputed(
                    entry,
                    MergedBias(*entry.tensor, *added.tensor, target.scale),
                    {&added}, 0, workspace_)
              : NotApplicable("the tensor ", Quote(added.name),
                              " does not fit ", entry.Describe(),
                              "; check that the adapter is for this model"));
    }
    return absl::OkStatus();
  }

  Workspace& workspace_;
  std::vector<Entry>& entries_;
  Places places_;
  Ties ties_;
};

absl::Status MergeAdapter(const v1::MergeLora& step, const MergeInputs& inputs,
                          Workspace& workspace) {
  const Context& context = workspace.context();
  const AdapterFiles& files = inputs.adapters.at(step.adapter());
  RETURN_IF_ERROR(files.weights->CheckAnyListed());
  // A square weight would not show that it has been transposed.
  if (workspace.adaptation.has_value() &&
      workspace.adaptation->second != v1::CONVENTION_PYTORCH) {
    return NotApplicable(
        "its factors are for PyTorch's layouts; put this step before the Adapt "
        "step that leaves them");
  }
  // The step passes over the model's names a few times, and over the adapter's,
  // which count as so many more passes.
  const size_t passes = 4 + (files.weights->tensors().size() +
                             files.weights->unsupported().size()) /
                                (workspace.entries().size() + 512);
  for (size_t pass = 0; pass < passes; ++pass)
    RETURN_IF_ERROR(workspace.AccountPattern());
  ASSIGN_OR_RETURN(const Adapter adapter, ParseAdapter(files, step, context));
  ASSIGN_OR_RETURN(std::optional<bool> tie_option,
                   ReadTieOption(inputs.model_config.get(), context));
  if (inputs.is_untied) tie_option = false;
  return Merger(tie_option, workspace)
      .Merge(adapter, step.has_weight() ? step.weight() : 1);
}

}  // namespace
}  // namespace lora

absl::Status Apply(const v1::MergeLora& step, Workspace& workspace) {
  const MergeInputs* inputs = workspace.merge_inputs;
  if (inputs == nullptr || !inputs->adapters.contains(step.adapter()))
    return InvalidStep("it needs `adapter`, the name of a model");
  if (!std::isfinite(step.weight()))
    return InvalidStep("`weight` is ", step.weight(), "; give a finite number");
  return Annotate(lora::MergeAdapter(step, *inputs, workspace),
                  "adapter " + Quote(step.adapter()));
}

}  // namespace loadstone::view
