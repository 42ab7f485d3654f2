// The keys are those of deepspeed/checkpoint/constants.py.

#include "core/formats/training/zero_files.h"

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/common/checks.h"
#include "core/formats/pytorch/container.h"
#include "core/formats/pytorch/rebuild.h"

namespace loadstone::training {
namespace {

using pickle::Value;

// A dict's value, or None.
Value At(Value dict, absl::string_view key) {
  return dict.dict() != nullptr ? dict.dict()->Find(key) : Value();
}

// `stage` is a number or a ZeroStageEnum. Python pickles an enum as
// Class(value) or, in early releases of 3.11, as getattr(Class, name).
int64_t StageNumber(Value stage) {
  if (stage.object() == nullptr) return stage.integer().value_or(0);
  const Value arguments = stage.object()->arguments;
  const absl::string_view name = arguments[1].text();
  if (name == "optimizer_states") return 1;
  if (name == "gradients") return 2;
  if (name == "weights") return 3;
  return arguments[0].integer().value_or(0);
}

// A file that torch.save wrote, and the means to read its values.
class StatesFile {
 public:
  StatesFile(const ReadOptions& options, uint64_t& pickle_work,
             const Context& context)
      : spill_area_(options.spill_area),
        heap_(context, pickle_work, spill_area_.get()) {}

  // Returns the object that was saved.
  absl::StatusOr<Value> Open(const FilePtr& file) {
    ASSIGN_OR_RETURN(container_,
                     pytorch::OpenContainer(file, spill_area_, heap_));
    rebuilder_ = std::make_unique<pytorch::TensorRebuilder>(*container_, heap_);
    return container_->root();
  }

  bool IsTensor(Value value) const {
    return value.object() != nullptr &&
           pytorch::IsTensor(*value.object(), *container_);
  }

  absl::StatusOr<LazyTensor> Tensor(Value value) {
    if (!IsTensor(value)) {
      return UnreadZeroLayout("keeps weights in something that is no tensor");
    }
    return rebuilder_->Rebuild(*value.object());
  }

  absl::StatusOr<std::string> Name(Value key) {
    const absl::string_view text = key.text();
    RETURN_IF_ERROR(heap_.context().limits().name_bytes.Check(
        text.size(), "the name's length"));
    RETURN_IF_ERROR(heap_.SpendOnBytes(sizeof(std::string) + text.size()));
    return IsValidUtf8(text) ? std::string(text) : Printable(text);
  }

  // Calls `visit` with each name and value of `dict`, if it is one.
  template <typename Visit>
  absl::Status ForEach(Value dict, Visit visit) {
    if (dict.dict() == nullptr) return absl::OkStatus();
    const auto& items = dict.dict()->items;
    for (size_t i = 0; i < items.size(); i += 2) {
      ASSIGN_OR_RETURN(const std::string name, Name(items[i]));
      RETURN_IF_ERROR(InTensor(visit(name, items[i + 1]), name));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<Parameter>> Parameters(Value shapes) {
    std::vector<Parameter> parameters;
    RETURN_IF_ERROR(ForEach(
        shapes, [&](const std::string& name, Value extents) -> absl::Status {
          RETURN_IF_ERROR(heap_.Spend(extents.elements().size()));
          ASSIGN_OR_RETURN(Shape shape, pytorch::ParseExtents(
                                            extents, heap_.context().limits()));
          RETURN_IF_ERROR(ElementCount(shape).status());
          parameters.push_back({name, std::move(shape)});
          return absl::OkStatus();
        }));
    return parameters;
  }

  absl::StatusOr<std::vector<int64_t>> Counts(Value list) {
    RETURN_IF_ERROR(heap_.Spend(1 + list.elements().size()));
    std::vector<int64_t> counts;
    for (const Value& count : list.elements()) {
      counts.push_back(count.integer().value_or(-1));
      if (counts.back() < 0) return Malformed("a count in it is no count");
    }
    return counts;
  }

 private:
  const std::shared_ptr<SpillArea> spill_area_;
  pickle::Heap heap_;
  pytorch::ContainerPtr container_;
  std::unique_ptr<pytorch::TensorRebuilder> rebuilder_;
};

}  // namespace

absl::Status UnreadZeroLayout(absl::string_view how) {
  return Error(reason::kFormatUnsupported, "the DeepSpeed checkpoint ", how,
               "; load it with DeepSpeed and save the whole model, or name "
               "one of its files to read that as it is");
}

absl::StatusOr<OptimizerStates> ReadOptimizerStates(const FilePtr& file,
                                                    const ReadOptions& options,
                                                    uint64_t& pickle_work,
                                                    const Context& context) {
  StatesFile reader(options, pickle_work, context);
  ASSIGN_OR_RETURN(const Value root, reader.Open(file));
  const Value state = At(root, "optimizer_state_dict");
  OptimizerStates states;
  states.stage = StageNumber(At(state, "zero_stage"));
  if (states.stage < 1 || states.stage > 3) {
    return UnreadZeroLayout("is not of ZeRO stage 1, 2 or 3");
  }
  const Value rank_count = At(state, "partition_count");
  states.rank_count = rank_count.integer().value_or(0);
  ASSIGN_OR_RETURN(const auto by_group, reader.Counts(rank_count));
  for (const int64_t count : by_group) {
    if (count != by_group[0]) {
      return UnreadZeroLayout("spreads its groups over different ranks");
    }
    states.rank_count = count;
  }
  const Value groups =
      At(state, states.stage == 3 ? "fp32_flat_groups"
                                  : "single_partition_of_fp32_groups");
  if (!groups.is_sequence()) return UnreadZeroLayout("has no master weights");
  for (const Value& group : groups.elements()) {
    ASSIGN_OR_RETURN(const LazyTensor share, reader.Tensor(group));
    ASSIGN_OR_RETURN(LazyTensor flat, share.Reshape({share.element_count()}));
    states.groups.push_back(std::move(flat));
  }
  for (const Value& group : At(state, "param_alignment_paddings").elements()) {
    ASSIGN_OR_RETURN(states.paddings.emplace_back(), reader.Counts(group));
  }
  return states;
}

absl::StatusOr<ModelStates> ReadModelStates(const FilePtr& file,
                                            const ReadOptions& options,
                                            uint64_t& pickle_work,
                                            const Context& context) {
  StatesFile reader(options, pickle_work, context);
  ASSIGN_OR_RETURN(const Value root, reader.Open(file));
  if (!At(root, "ds_autoep_layers").elements().empty() ||
      !At(root, "autoep_layers").elements().empty()) {
    return UnreadZeroLayout("spreads experts over ranks");
  }
  if (!At(root, "param_shapes").is_sequence()) {
    return UnreadZeroLayout("has no list of param_shapes, as old ones do not");
  }
  ModelStates states;
  for (const Value& group : At(root, "param_shapes").elements()) {
    ASSIGN_OR_RETURN(states.groups.emplace_back(), reader.Parameters(group));
  }
  ASSIGN_OR_RETURN(states.frozen,
                   reader.Parameters(At(root, "frozen_param_shapes")));
  RETURN_IF_ERROR(reader.ForEach(
      At(root, "frozen_param_fragments"),
      [&](const std::string& name, Value value) -> absl::Status {
        ASSIGN_OR_RETURN(LazyTensor share, reader.Tensor(value));
        states.frozen_shares.insert_or_assign(name, std::move(share));
        return absl::OkStatus();
      }));
  RETURN_IF_ERROR(reader.ForEach(
      At(root, "shared_params"),
      [&](const std::string& name, Value source) -> absl::Status {
        ASSIGN_OR_RETURN(states.tied[name], reader.Name(source));
        return absl::OkStatus();
      }));
  absl::flat_hash_set<std::string> buffer_names;
  for (const Value& key : At(root, "buffer_names").elements()) {
    ASSIGN_OR_RETURN(std::string name, reader.Name(key));
    buffer_names.insert(std::move(name));
  }
  RETURN_IF_ERROR(reader.ForEach(
      At(root, "module"),
      [&](const std::string& name, Value value) -> absl::Status {
        if (!reader.IsTensor(value)) return absl::OkStatus();
        ASSIGN_OR_RETURN(LazyTensor tensor, reader.Tensor(value));
        states.module_bytes[name] = tensor.size_bytes();
        if (buffer_names.contains(name)) {
          states.buffers.insert_or_assign(name, std::move(tensor));
        }
        return absl::OkStatus();
      }));
  return states;
}

}  // namespace loadstone::training
