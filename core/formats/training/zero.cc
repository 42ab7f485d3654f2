#include "core/formats/training/zero.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "core/base/arithmetic.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/common/checks.h"
#include "core/formats/common/left_out.h"
#include "core/formats/training/zero_files.h"

namespace loadstone {
namespace {

using training::ModelStates;
using training::OptimizerStates;
using training::Parameter;

// Stages 1 and 2 have this one model file. Stage 3 has one for each rank.
constexpr char kSharedModelFile[] = "mp_rank_00_model_states.pt";

std::string RankFile(size_t rank, absl::string_view kind) {
  return absl::StrCat("zero_pp_rank_", rank, "_mp_rank_00_", kind,
                      "_states.pt");
}

absl::Status FilesDisagree(absl::string_view about) {
  return Error(reason::kFileMalformed, "the checkpoint's files disagree about ",
               about, "; get all the folder's files again, from one save");
}

// The parameter whose elements start at `offset` of a tensor with one axis.
absl::StatusOr<LazyTensor> CutOut(const LazyTensor& flat, int64_t offset,
                                  const Parameter& parameter) {
  const int64_t count = *ElementCount(parameter.shape);
  if (!RangeFits(offset, count, flat.element_count())) {
    return FilesDisagree("the size of " + Quote(parameter.name));
  }
  ASSIGN_OR_RETURN(const LazyTensor part,
                   flat.Slice(0, offset, offset + count));
  return part.Reshape(parameter.shape);
}

class ZeroAssembler {
 public:
  ZeroAssembler(const Folder& folder, const std::string& path,
                const ReadOptions& options, uint64_t& pickle_work,
                const Context& context)
      : folder_(folder),
        path_(path),
        options_(options),
        pickle_work_(pickle_work),
        context_(context),
        tally_(context) {}

  absl::StatusOr<Checkpoint> Read() && {
    RETURN_IF_ERROR(ListFiles());
    RETURN_IF_ERROR(ReadOptimizerFiles());
    const bool is_stage_3 = ranks_[0].stage == 3;
    const std::string model_file =
        is_stage_3 ? RankFile(0, "model") : kSharedModelFile;
    ASSIGN_OR_RETURN(model_, ReadModelFile(model_file));
    for (auto& [name, buffer] : model_.buffers) {
      const bool widen =
          IsFloat(buffer.dtype()) && buffer.dtype() != DATA_TYPE_F32;
      RETURN_IF_ERROR(Add(name, widen ? buffer.Cast(DATA_TYPE_F32) : buffer));
    }
    RETURN_IF_ERROR(AddFrozen(is_stage_3));
    RETURN_IF_ERROR(is_stage_3 ? AddSplitParameters() : AddSplitGroups());
    for (const auto& [name, source] : model_.tied) {
      const auto found = tensors_.find(source);
      if (found != tensors_.end()) RETURN_IF_ERROR(Add(name, found->second));
    }
    return Finish(model_file);
  }

 private:
  absl::Status ListFiles() {
    ASSIGN_OR_RETURN(const auto paths, folder_.List(path_, context_));
    for (const std::string& path : paths) {
      const absl::string_view name = BaseName(path);
      if (!absl::EndsWith(name, "_states.pt") || name == kSharedModelFile ||
          absl::StartsWith(name, ".")) {
        continue;
      }
      if (!absl::StartsWith(absl::StripPrefix(name, "bf16_"),
                            "zero_pp_rank_") ||
          !absl::StrContains(name, "_mp_rank_00_")) {
        return training::UnreadZeroLayout(absl::StrCat(
            "is also split by tensor, pipeline or expert parallelism, as ",
            Quote(name), " shows"));
      }
      if (!absl::EndsWith(name, "_optim_states.pt")) continue;
      ++optimizer_file_count_;
      prefix_ = absl::StartsWith(name, "bf16_") ? "bf16_" : "";
    }
    return absl::OkStatus();
  }

  absl::StatusOr<FilePtr> Open(const std::string& name) const {
    absl::StatusOr<FilePtr> file =
        folder_.Open(JoinPath(path_, name), context_);
    if (!HasReason(file.status(), reason::kFileMissing)) return file;
    return Error(reason::kFileMissing, "the DeepSpeed checkpoint lacks ",
                 Quote(name), "; gather the files of all ranks in one folder");
  }

  absl::StatusOr<ModelStates> ReadModelFile(const std::string& name) {
    ASSIGN_OR_RETURN(const FilePtr file, Open(name));
    auto states =
        training::ReadModelStates(file, options_, pickle_work_, context_);
    RETURN_IF_ERROR(Annotate(states.status(), Quote(name)));
    return states;
  }

  absl::Status ReadOptimizerFiles() {
    do {
      const std::string name = prefix_ + RankFile(ranks_.size(), "optim");
      ASSIGN_OR_RETURN(const FilePtr file, Open(name));
      auto states =
          training::ReadOptimizerStates(file, options_, pickle_work_, context_);
      RETURN_IF_ERROR(Annotate(states.status(), Quote(name)));
      const OptimizerStates& rank = ranks_.emplace_back(*std::move(states));
      if (rank.stage != ranks_[0].stage ||
          rank.rank_count != ranks_[0].rank_count ||
          rank.groups.size() != ranks_[0].groups.size()) {
        return FilesDisagree("the stage, the ranks or the groups");
      }
      uint64_t rest = file->size();
      for (const LazyTensor& group : rank.groups) {
        rest -= std::min(rest, group.size_bytes());
      }
      optimizer_state_.Add(name, rest);
    } while (std::cmp_less(ranks_.size(), ranks_[0].rank_count));
    if (optimizer_file_count_ == ranks_.size()) return absl::OkStatus();
    return FilesDisagree("the number of ranks");
  }

  absl::Status Add(const std::string& name, absl::StatusOr<LazyTensor> tensor) {
    RETURN_IF_ERROR(InTensor(tensor.status(), name));
    RETURN_IF_ERROR(tally_.Add(name));
    tensors_.insert_or_assign(name, *std::move(tensor));
    return absl::OkStatus();
  }

  // Counts the recipes that joining one share from each rank takes.
  absl::Status SpendOnShares() {
    share_count_ += ranks_.size();
    RETURN_IF_ERROR(context_.Check());
    return context_.limits().view_work.Check(
        share_count_, "the count of the ranks' shares of parameters");
  }

  absl::Status AddFrozen(bool is_split) {
    // Only this needs the other ranks' model files.
    std::vector<std::map<std::string, LazyTensor>> holders = {
        model_.frozen_shares};
    while (is_split && !model_.frozen.empty() &&
           holders.size() < ranks_.size()) {
      ASSIGN_OR_RETURN(ModelStates other,
                       ReadModelFile(RankFile(holders.size(), "model")));
      holders.push_back(std::move(other.frozen_shares));
    }
    for (const Parameter& parameter : model_.frozen) {
      RETURN_IF_ERROR(SpendOnShares());
      std::vector<LazyTensor> shares;
      for (const auto& holder : holders) {
        const auto found = holder.find(parameter.name);
        if (found == holder.end()) return FilesDisagree(Quote(parameter.name));
        ASSIGN_OR_RETURN(
            LazyTensor share,
            found->second.Reshape({found->second.element_count()}));
        shares.push_back(std::move(share));
      }
      RETURN_IF_ERROR(AddJoined(parameter, shares));
    }
    return absl::OkStatus();
  }

  // The last shares may be padded.
  absl::Status AddJoined(const Parameter& parameter,
                         absl::Span<const LazyTensor> shares) {
    ASSIGN_OR_RETURN(const LazyTensor flat, LazyTensor::Concat(shares, 0));
    return Add(parameter.name, CutOut(flat, 0, parameter));
  }

  // Stages 1 and 2 lay a group's parameters end to end, and cut the whole.
  absl::Status AddSplitGroups() {
    const auto& paddings = ranks_[0].paddings;
    if (model_.groups.size() != ranks_[0].groups.size() ||
        (!paddings.empty() && paddings.size() != model_.groups.size())) {
      return FilesDisagree("the number of parameter groups");
    }
    for (size_t group = 0; group < model_.groups.size(); ++group) {
      const std::vector<Parameter>& parameters = model_.groups[group];
      if (!paddings.empty() && paddings[group].size() != parameters.size()) {
        return FilesDisagree("the number of parameters");
      }
      RETURN_IF_ERROR(SpendOnShares());
      std::vector<LazyTensor> shares;
      shares.reserve(ranks_.size());
      for (const auto& rank : ranks_) shares.push_back(rank.groups[group]);
      ASSIGN_OR_RETURN(const LazyTensor flat, LazyTensor::Concat(shares, 0));
      int64_t offset = 0;
      for (size_t i = 0; i < parameters.size(); ++i) {
        RETURN_IF_ERROR(
            Add(parameters[i].name, CutOut(flat, offset, parameters[i])));
        offset = CheckedAdd(offset + *ElementCount(parameters[i].shape),
                            paddings.empty() ? 0 : paddings[group][i])
                     .value_or(INT64_MAX);
      }
      // DeepSpeed pads a group to this, and may or may not save the padding.
      const uint64_t alignment = 2 * ranks_.size();
      if (CeilDivide(offset, alignment) !=
          CeilDivide(flat.element_count(), alignment)) {
        return FilesDisagree("the size of a parameter group");
      }
    }
    return absl::OkStatus();
  }

  // Stage 3 cuts each parameter, and a rank lays its shares end to end.
  absl::Status AddSplitParameters() {
    std::vector<LazyTensor> by_rank;
    for (const OptimizerStates& rank : ranks_) {
      ASSIGN_OR_RETURN(LazyTensor flat, LazyTensor::Concat(rank.groups, 0));
      by_rank.push_back(std::move(flat));
    }
    int64_t offset = 0;
    for (const std::vector<Parameter>& group : model_.groups) {
      for (const Parameter& parameter : group) {
        RETURN_IF_ERROR(SpendOnShares());
        const auto count = static_cast<int64_t>(
            CeilDivide(*ElementCount(parameter.shape), ranks_.size()));
        std::vector<LazyTensor> shares;
        for (const LazyTensor& flat : by_rank) {
          ASSIGN_OR_RETURN(LazyTensor share,
                           CutOut(flat, offset, {parameter.name, {count}}));
          shares.push_back(std::move(share));
        }
        RETURN_IF_ERROR(AddJoined(parameter, shares));
        offset += count;
      }
    }
    for (const LazyTensor& flat : by_rank) {
      if (flat.element_count() != offset) {
        return FilesDisagree("the size of the parameters");
      }
    }
    return absl::OkStatus();
  }

  Checkpoint Finish(const std::string& model_file) {
    Checkpoint checkpoint{.format = "deepspeed-zero"};
    LeftOut others("tensor", "of the module that DeepSpeed does not restore",
                   absl::StrCat("name ", Quote(model_file),
                                " to read what it has of them"));
    for (const auto& [name, bytes] : model_.module_bytes) {
      if (!tensors_.contains(name)) others.Add(name, bytes);
    }
    for (auto& [name, tensor] : tensors_) {
      checkpoint.tensors.push_back(
          {.name = name, .tensor = std::move(tensor), .source_names = {name}});
    }
    others.ReportTo(checkpoint);
    optimizer_state_.ReportTo(checkpoint);
    return checkpoint;
  }

  const Folder& folder_;
  const std::string& path_;
  const ReadOptions& options_;
  uint64_t& pickle_work_;
  const Context& context_;
  TensorTally tally_;
  uint64_t share_count_ = 0;

  // Of the optimizer files' names.
  std::string prefix_;
  size_t optimizer_file_count_ = 0;
  std::vector<OptimizerStates> ranks_;
  ModelStates model_;
  std::map<std::string, LazyTensor> tensors_;
  LeftOut optimizer_state_{"share", "of the optimizer's own state",
                           "name one of these files to read it"};
};

}  // namespace

std::optional<std::string> FindZeroCheckpoint(
    absl::Span<const std::string> names) {
  const bool has_optimizer = absl::c_any_of(names, [](absl::string_view name) {
    return absl::StartsWith(absl::StripPrefix(name, "bf16_"),
                            "zero_pp_rank_") &&
           absl::EndsWith(name, "_optim_states.pt");
  });
  for (const std::string& name :
       {std::string(kSharedModelFile), RankFile(0, "model")}) {
    if (has_optimizer && absl::c_linear_search(names, name)) return name;
  }
  return std::nullopt;
}

absl::StatusOr<Checkpoint> ReadZeroCheckpoint(const Folder& folder,
                                              const std::string& path,
                                              const ReadOptions& options,
                                              uint64_t& pickle_work,
                                              const Context& context) {
  return ZeroAssembler(folder, path, options, pickle_work, context).Read();
}

void WarnOfPlaceholders(Checkpoint& checkpoint) {
  std::vector<std::string> names;
  bool has_weight = false;
  for (const NamedTensor& named : checkpoint.tensors) {
    if (!named.tensor.has_value() || named.tensor->rank() != 1 ||
        named.tensor->element_count() != 0 || !IsFloat(named.tensor->dtype())) {
      continue;
    }
    names.push_back(named.name);
    has_weight |= absl::EndsWith(named.name, "weight");
  }
  // Whole models have a few empty tensors too, such as markers of a device.
  const bool are_most =
      names.size() > 1 && 2 * names.size() > checkpoint.tensors.size();
  if (!has_weight && !are_most) return;
  checkpoint.warnings.push_back(absl::StrCat(
      names.size(), " of the ", checkpoint.tensors.size(),
      " tensors are empty, as the placeholders are that DeepSpeed ZeRO-3 "
      "leaves for a model's parameters: ",
      QuoteSome(names, 4),
      "; their values are in the checkpoint's *_optim_states.pt files, so "
      "open the folder that has those"));
}

}  // namespace loadstone
