#include "core/view/lora/targets.h"

#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/view/segments.h"
#include "core/view/steps/common.h"
#include "core/view/steps/computed_weights.h"

namespace loadstone::view::lora {
namespace {

// GPT-2's names for its Conv1D layers. Other models give them to Linear ones.
constexpr absl::string_view kConv1dLayers[] = {"c_attn", "c_fc", "c_proj",
                                               "q_attn"};

// Which ways round a module's factors fit its weight. A square fits both.
struct Orientations {
  bool plain = false;
  bool transposed = false;
};

// A convolution of one element may stand for a linear layer, and vice versa.
Shape WithoutUnitKernel(Shape shape) {
  const auto is_one = [](int64_t extent) { return extent == 1; };
  if (shape.size() > 2 && std::all_of(shape.begin() + 2, shape.end(), is_one))
    shape.resize(2);
  return shape;
}

Orientations FitOf(const Module& module, const Shape& weight, int64_t experts) {
  Shape product = WithoutUnitKernel(module.down->tensor->shape());
  const Shape up = WithoutUnitKernel(module.up->tensor->shape());
  if (up.size() != 2 || up[1] != product[0] || experts < 1 ||
      up[1] % experts != 0) {
    return {};
  }
  product[0] = up[0];
  return {product == WithoutUnitKernel(weight),
          product.size() == 2 && weight == Shape{product[1], product[0]}};
}

bool HasConv1dName(absl::string_view layer) {
  return absl::c_linear_search(kConv1dLayers, LastSegment(layer));
}

class TargetFinder {
 public:
  TargetFinder(const Network& network, const Places& places, const Ties& ties,
               Workspace& workspace)
      : network_(network),
        places_(places),
        ties_(ties),
        workspace_(workspace) {}

  absl::StatusOr<std::vector<Target>> Run() {
    RETURN_IF_ERROR(AccountChosenParameters());
    for (const Module& module : network_.modules) {
      RETURN_IF_ERROR(workspace_.context().Check());
      RETURN_IF_ERROR(Add(module));
    }
    if (!squares_.empty()) conv1d_layers_ = SurveyConv1dLayers();
    for (const size_t index : squares_) {
      Target& target = targets_[index];
      ASSIGN_OR_RETURN(target.is_transposed, IsSquareTransposed(target));
    }
    return std::move(targets_);
  }

 private:
  const Entry& EntryAt(size_t place) const {
    return workspace_.entries()[place];
  }

  // Each of `target_parameters` is compared with every module, as a pattern is,
  // and a long one counts as several.
  absl::Status AccountChosenParameters() const {
    constexpr size_t kBytesPerPattern = 64;
    if (!network_.config) return absl::OkStatus();
    for (const std::string& chosen : network_.config->target_parameters) {
      for (size_t bytes = 0; bytes <= chosen.size(); bytes += kBytesPerPattern)
        RETURN_IF_ERROR(workspace_.AccountPattern());
    }
    return absl::OkStatus();
  }

  // The names of the layer's parameters that `target_parameters` chooses.
  std::set<std::string> ChosenParameters(const Module& module) const {
    std::set<std::string> parameters;
    if (!network_.config) return parameters;
    for (const std::string& chosen : network_.config->target_parameters) {
      const absl::string_view parameter = LastSegment(chosen);
      if (absl::EndsWith(absl::StrCat(".", module.name, ".", parameter),
                         "." + chosen)) {
        parameters.emplace(parameter);
      }
    }
    return parameters;
  }

  absl::Status Add(const Module& module) {
    if (const auto parameters = ChosenParameters(module); !parameters.empty())
      return AddParameter(module, parameters);
    Target target = {
        .module = &module,
        .pattern_subject = module.name,
        .rounds_delta = module.is_embedding || module.is_attention_output};
    const std::string name = module.name + ".weight";
    std::optional<size_t> place = places_.Find(module, "weight");
    if (!place) {
      place = places_.Find(module, "in_proj_weight");
      target.rounds_delta |= place.has_value();
    }
    if (!place && IsOutputLayerName(name)) place = ties_.unstored_output();
    if (!place) return places_.NoPlace(*module.down, name);
    target.place = *place;
    RETURN_IF_ERROR(CheckPlainFloats(EntryAt(*place), workspace_));
    Orientations fit = FitOf(module, EntryAt(*place).tensor->shape(), 1);
    if (module.is_embedding) fit.plain = false;
    // Only PEFT adapts a Conv1D.
    if (module.is_flat) fit.transposed = false;
    return Keep(std::move(target), fit);
  }

  // A key does not say which of a layer's parameters it is for; shapes do.
  absl::Status AddParameter(const Module& module,
                            const std::set<std::string>& parameters) {
    std::optional<std::pair<Target, Orientations>> best;
    const auto fits = [](Orientations fit) {
      return fit.plain || fit.transposed;
    };
    for (const std::string& parameter : parameters) {
      const std::string name = absl::StrCat(module.name, ".", parameter);
      const std::optional<size_t> place = places_.Find(name);
      if (!place) continue;
      RETURN_IF_ERROR(CheckPlainFloats(EntryAt(*place), workspace_));
      Target target = {.module = &module,
                       .place = *place,
                       .pattern_subject = name,
                       .rounds_delta = true};
      Shape matrix = EntryAt(*place).tensor->shape();
      const bool has_experts = matrix.size() == 3;
      if (has_experts) {
        target.experts = matrix[0];
        matrix.erase(matrix.begin());
      }
      Orientations fit = FitOf(module, matrix, target.experts);
      fit.transposed &= has_experts;
      if (best && fits(best->second) && fits(fit)) {
        return NotApplicable("the tensor ", Quote(module.down->name),
                             " fits both ", Quote(best->first.pattern_subject),
                             " and ", Quote(name),
                             "; merge this adapter with PEFT");
      }
      if (!best || fits(fit)) best = {std::move(target), fit};
    }
    if (best) return Keep(std::move(best->first), best->second);
    return places_.NoPlace(*module.down,
                           absl::StrCat(module.name, ".", *parameters.begin()));
  }

  absl::Status Keep(Target target, Orientations fit) {
    const Module& module = *target.module;
    const Shape& down = module.down->tensor->shape();
    const Shape& up = module.up->tensor->shape();
    const Entry& entry = EntryAt(target.place);
    if (!fit.plain && !fit.transposed) {
      const Shape& weight = entry.tensor->shape();
      const bool is_grouped = down.size() > 2 && weight.size() == down.size() &&
                              weight[0] == up[0] && weight[1] < down[1];
      return NotApplicable(
          "the tensors ", Quote(module.down->name), " ", ShapeText(down),
          " and ", Quote(module.up->name), " ", ShapeText(up), " do not fit ",
          entry.Describe(),
          is_grouped ? "; a grouped convolution cannot be merged"
                     : "; check that the adapter is for this model, and merge "
                       "before steps that change shapes");
    }
    const auto [other, added] = modules_by_place_.try_emplace(
        {target.place, module.is_embedding}, &module);
    if (!added) {
      return NotApplicable("the tensors ", Quote(other->second->down->name),
                           " and ", Quote(module.down->name), " are both for ",
                           entry.Describe(),
                           "; keep one with `adapter_pattern`");
    }
    target.rank = down[0] / target.experts;
    target.is_transposed = !fit.plain;
    if (fit.plain && fit.transposed) {
      squares_.push_back(targets_.size());
    } else if (!module.is_embedding && entry.tensor->rank() <= 3) {
      Orientations& seen = target.experts > 1 ? expert_layers_ : linear_layers_;
      seen.plain |= fit.plain && down.size() == 2;
      seen.transposed |= fit.transposed;
    }
    targets_.push_back(std::move(target));
    return absl::OkStatus();
  }

  // A bias has an element for each output, which tells the axes apart.
  Orientations SurveyConv1dLayers() const {
    absl::flat_hash_map<absl::string_view, const LazyTensor*> biases;
    for (const Entry& entry : workspace_.entries()) {
      if (entry.tensor && LastSegment(entry.name) == "bias")
        biases[ModuleOf(entry.name)] = &*entry.tensor;
    }
    Orientations seen;
    for (const Entry& entry : workspace_.entries()) {
      const auto bias = biases.find(ModuleOf(entry.name));
      if (bias == biases.end() || !HasConv1dName(bias->first) ||
          LastSegment(entry.name) != "weight" || !entry.tensor ||
          entry.tensor->rank() != 2) {
        continue;
      }
      const Shape& shape = entry.tensor->shape();
      const int64_t outputs = bias->second->element_count();
      seen.plain |= shape[1] != outputs;
      seen.transposed |= shape[0] != outputs;
    }
    return seen;
  }

  // PEFT saves one `fan_in_fan_out`, that of the last layer that it adapted, so
  // it counts only if no shape speaks against it.
  absl::StatusOr<bool> IsSquareTransposed(const Target& target) const {
    if (target.experts > 1) {
      if (expert_layers_.plain != expert_layers_.transposed)
        return expert_layers_.transposed;
    } else if (conv1d_layers_.transposed && !conv1d_layers_.plain) {
      return HasConv1dName(target.module->name);
    } else if (conv1d_layers_.plain && !conv1d_layers_.transposed &&
               HasConv1dName(target.module->name)) {
      return false;
    } else {
      const bool stated = network_.config && network_.config->fan_in_fan_out;
      if (!(stated ? linear_layers_.plain : linear_layers_.transposed))
        return stated;
    }
    return NotApplicable(
        EntryAt(target.place).Describe(),
        " is square, and neither the config nor the other layers tell whether ",
        Quote(target.module->down->name),
        " is for its rows or its columns; merge this adapter with PEFT");
  }

  const Network& network_;
  const Places& places_;
  const Ties& ties_;
  Workspace& workspace_;
  std::vector<Target> targets_;
  // A tied embedding may have one module as such, and one as the output layer.
  absl::flat_hash_map<std::pair<size_t, bool>, const Module*> modules_by_place_;
  // The positions of the targets whose orientation shapes do not settle.
  std::vector<size_t> squares_;
  // The orientations of the other targets, and of the model's own layers that
  // have the name of a Conv1D.
  Orientations linear_layers_;
  Orientations expert_layers_;
  Orientations conv1d_layers_;
};

}  // namespace

absl::StatusOr<std::vector<Target>> FindTargets(const Network& network,
                                                const Places& places,
                                                const Ties& ties,
                                                Workspace& workspace) {
  return TargetFinder(network, places, ties, workspace).Run();
}

}  // namespace loadstone::view::lora
