// Chooses the file to read in a folder.

#include <iterator>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/common/file_names.h"
#include "core/formats/reader.h"
#include "core/formats/shard_index.h"
#include "core/formats/training/zero.h"
#include "core/formats/unread_adapter.h"

namespace loadstone {
namespace {

constexpr char kPipelineIndexName[] = "model_index.json";
// Ranks that save without talking to each other write an index each.
constexpr char kFirstRankIndexName[] = "__0.metadata";
// DeepSpeed writes the name of its newest checkpoint's subfolder into this.
constexpr char kLatestName[] = "latest";
// It copies this script beside that file.
constexpr char kZeroScriptName[] = "zero_to_fp32.py";

// Removes the files that the folder's only index names as its shards.
absl::Status RemoveShards(const Folder& folder, const std::string& path,
                          std::vector<std::string>& names,
                          const Context& context) {
  if (absl::c_count_if(names, IsIndexName) != 1) return absl::OkStatus();
  const std::string index_path =
      JoinPath(path, *absl::c_find_if(names, IsIndexName));
  ASSIGN_OR_RETURN(const FilePtr file, folder.Open(index_path, context));
  const absl::StatusOr<ShardIndex> index = ReadShardIndex(*file, context);
  RETURN_IF_ERROR(Annotate(index.status(), Quote(file->name())));
  const absl::flat_hash_set<std::string> shards(index->shards.begin(),
                                                index->shards.end());
  std::erase_if(names, [&](const std::string& name) {
    return shards.contains(name) && !IsIndexName(name);
  });
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> NamesIn(const Folder& folder,
                                                 const std::string& path,
                                                 const Context& context) {
  ASSIGN_OR_RETURN(std::vector<std::string> names, folder.List(path, context));
  for (std::string& name : names) name = std::string(BaseName(name));
  return names;
}

// The choice within one folder. Each rule applies only where all before it find
// nothing, so that a new rule, added last, cannot change what a folder opens.
class EntryChooser {
 public:
  EntryChooser(const Folder& folder, std::string path,
               absl::string_view variant, const Context& context)
      : folder_(folder),
        path_(std::move(path)),
        place_(path_.empty() ? "the folder" : Quote(path_)),
        variant_(variant),
        context_(context) {}

  absl::StatusOr<ModelEntry> Choose(bool follow_latest) {
    ASSIGN_OR_RETURN(names_, NamesIn(folder_, path_, context_));
    NoteConventionalNames();
    if (const auto best = best_of_variant_.find(variant_);
        best != best_of_variant_.end()) {
      return Open(best->second);
    }
    if (!variant_.empty()) return ChooseOtherNameOfVariant();
    if (const std::optional<std::string> first = FindZeroCheckpoint(names_)) {
      ASSIGN_OR_RETURN(FilePtr file,
                       folder_.Open(JoinPath(path_, *first), context_));
      return ModelEntry{path_, std::move(file), /*is_zero_folder=*/true};
    }
    if (std::vector<std::string> models = Candidates(FileKind::kModel);
        !models.empty()) {
      return ChooseAmong(std::move(models));
    }
    if (IsDistributed()) return Open(kDistributedIndexName);
    // It is chosen only so that the refusal can say what it is.
    if (Has(kFirstRankIndexName)) return Open(kFirstRankIndexName);
    if (follow_latest && Has(kLatestName)) {
      ASSIGN_OR_RETURN(const std::optional<std::string> latest, ReadLatest());
      if (latest.has_value()) {
        return EntryChooser(folder_, *latest, "", context_).Choose(false);
      }
    }
    if (Has(kPipelineIndexName)) return NoModel();
    if (names_.size() == 1 && GgufModels().empty()) return ChooseAmong(names_);
    for (const FileKind kind : {FileKind::kContainer, FileKind::kJoblib}) {
      std::vector<std::string> others = Candidates(kind);
      if (!others.empty()) return ChooseAmong(std::move(others));
    }
    return GgufModels().empty() ? NoModel() : ChooseGguf();
  }

 private:
  bool Has(absl::string_view name) const {
    return absl::c_linear_search(names_, name);
  }

  bool IsDistributed() const {
    return Has(kDistributedIndexName) &&
           absl::c_any_of(names_, IsDistributedShard);
  }

  // Trainers leave small files of their own beside a checkpoint, such as
  // accelerate's random_states_0.pkl, and those come first in the choice.
  bool IsAboveZero() const { return Has(kLatestName) && Has(kZeroScriptName); }

  void NoteConventionalNames() {
    for (const std::string& name : names_) {
      const auto parsed = ParseConventionalName(name);
      if (!parsed.has_value()) continue;
      if (parsed->is_adapter) adapters_.push_back(name);
      std::string& best = best_of_variant_[parsed->variant];
      if (best.empty() || parsed->rank < ParseConventionalName(best)->rank) {
        best = name;
      }
    }
  }

  std::vector<std::string> Variants() const {
    std::vector<std::string> variants;
    for (const auto& [variant, name] : best_of_variant_) {
      if (!variant.empty()) variants.push_back(variant);
    }
    return variants;
  }

  std::vector<std::string> Candidates(FileKind kind) const {
    std::vector<std::string> candidates;
    for (const std::string& name : names_) {
      if (KindOfFile(name) == kind && !IsCompanion(name)) {
        candidates.push_back(name);
      }
    }
    return candidates;
  }

  // The GGUF files of the variant, with one part for each split model.
  std::vector<std::string> GgufModels() const {
    absl::flat_hash_set<std::pair<std::string, uint64_t>> split_models;
    std::vector<std::string> models;
    for (std::string& name : Candidates(FileKind::kGguf)) {
      if (!variant_.empty() && !NamesVariant(name, variant_)) continue;
      const std::optional<GgufPartName> part = ParseGgufPartName(name);
      if (!part || split_models.emplace(part->stem, part->count).second)
        models.push_back(std::move(name));
    }
    return models;
  }

  absl::StatusOr<ModelEntry> ChooseGguf() const {
    const std::vector<std::string> models = GgufModels();
    if (models.size() == 1) return Open(models[0]);
    return Error(reason::kModelAmbiguous, place_,
                 " has several GGUF models: ", QuoteSome(models, 32),
                 "; name one, or set the view's variant (--variant) to a part "
                 "of its name, such as 'Q4_K_M'");
  }

  absl::StatusOr<ModelEntry> ChooseOtherNameOfVariant() const {
    std::vector<std::string> models = Candidates(FileKind::kModel);
    // An archive has variants of its own.
    if (models.empty()) models = Candidates(FileKind::kContainer);
    std::vector<std::string> all = models;
    absl::c_move(Candidates(FileKind::kGguf), std::back_inserter(all));
    if (all.empty()) return NoModel();
    std::erase_if(models, [&](const std::string& name) {
      return KindOfFile(name) == FileKind::kModel &&
             !NamesVariant(name, variant_);
    });
    if (!models.empty()) return ChooseAmong(std::move(models));
    if (!GgufModels().empty()) return ChooseGguf();
    return Error(reason::kModelNotFound, place_, " has no variant ",
                 Quote(variant_), " among ", QuoteSome(all), "; ",
                 Variants().empty() ? "leave the variant out"
                                    : "choose one of " + QuoteSome(Variants()));
  }

  absl::StatusOr<ModelEntry> ChooseAmong(std::vector<std::string> names) const {
    RETURN_IF_ERROR(RemoveShards(folder_, path_, names, context_));
    if (absl::c_all_of(names, IsOneOfSeveralShards)) {
      return Error(reason::kModelAmbiguous, place_, " has the shards ",
                   QuoteSome(names),
                   " but no *.index.json; add the index, or name one shard");
    }
    if (names.size() == 1) return Open(names[0]);
    const std::vector<std::string> variants = Variants();
    const auto is_of_a_variant = [](const std::string& name) {
      return ParseConventionalName(name) || IsOneOfSeveralShards(name);
    };
    if (variants.size() == 1 && variant_.empty() &&
        absl::c_all_of(names, is_of_a_variant)) {
      return Open(best_of_variant_.at(variants[0]));
    }
    std::string remedy = "name one, or join them as the view's parts";
    if (!variants.empty()) {
      absl::StrAppend(&remedy, ", or set the view's variant (--variant) to ",
                      variants.size() > 1 ? "one of " : "",
                      QuoteSome(variants));
    }
    if (IsDistributed()) {
      absl::StrAppend(&remedy, "; for its distributed checkpoint, name '",
                      kDistributedIndexName, "'");
    }
    if (IsAboveZero()) {
      absl::StrAppend(&remedy, "; for its DeepSpeed checkpoint, name the ",
                      "subfolder that the file '", kLatestName, "' names");
    }
    if (Has(kPipelineIndexName)) {
      ASSIGN_OR_RETURN(const std::vector<std::string> components, Components());
      absl::StrAppend(&remedy, "; it is also a diffusers pipeline, whose ",
                      "components are the subfolders ", QuoteSome(components));
    }
    return Error(reason::kModelAmbiguous, place_,
                 " has several model files: ", QuoteSome(names, 12), "; ",
                 remedy);
  }

  absl::StatusOr<ModelEntry> Open(const std::string& name) const {
    ModelEntry entry{.path = JoinPath(path_, name)};
    ASSIGN_OR_RETURN(entry.file, folder_.Open(entry.path, context_));
    if (!adapters_.empty() && !absl::c_linear_search(adapters_, name))
      entry.warnings.push_back(UnreadAdapterWarning(name, adapters_));
    if (IsDistributed() && name != kDistributedIndexName) {
      entry.warnings.push_back(absl::StrCat(
          Quote(name), " was read, and not the distributed checkpoint beside ",
          "it; name the file '", kDistributedIndexName, "' to read that"));
    }
    if (IsAboveZero() && !ParseConventionalName(name).has_value()) {
      entry.warnings.push_back(absl::StrCat(
          Quote(name),
          " was read, and not the DeepSpeed checkpoint beside it; ",
          "for that, name the subfolder that the file '", kLatestName,
          "' names"));
    }
    return entry;
  }

  // The subfolder that the file `latest` names, if it holds a name.
  absl::StatusOr<std::optional<std::string>> ReadLatest() const {
    ASSIGN_OR_RETURN(const FilePtr file,
                     folder_.Open(JoinPath(path_, kLatestName), context_));
    if (file->size() > context_.limits().name_bytes.value) return std::nullopt;
    ASSIGN_OR_RETURN(std::string tag,
                     file->ReadString(0, file->size(), context_));
    absl::StripAsciiWhitespace(&tag);
    ASSIGN_OR_RETURN(const std::vector<std::string> subfolders,
                     folder_.ListFolders(path_, context_));
    std::string latest = JoinPath(path_, tag);
    if (!absl::c_linear_search(subfolders, latest)) return std::nullopt;
    return latest;
  }

  absl::StatusOr<std::vector<std::string>> Subfolders() const {
    ASSIGN_OR_RETURN(std::vector<std::string> names,
                     folder_.ListFolders(path_, context_));
    for (std::string& name : names) name = std::string(BaseName(name));
    std::erase_if(names,
                  [](const std::string& name) { return name[0] == '.'; });
    return names;
  }

  // A pipeline's subfolders that have weights, unlike its tokenizer's.
  absl::StatusOr<std::vector<std::string>> Components() const {
    // Each may cost a request to a remote source.
    constexpr size_t kMostListed = 32;
    ASSIGN_OR_RETURN(std::vector<std::string> subfolders, Subfolders());
    if (subfolders.size() > kMostListed) return subfolders;
    std::vector<std::string> components;
    for (std::string& name : subfolders) {
      ASSIGN_OR_RETURN(const std::vector<std::string> files,
                       folder_.List(JoinPath(path_, name), context_));
      if (absl::c_any_of(files, HasModelExtension)) {
        components.push_back(std::move(name));
      }
    }
    return components;
  }

  absl::Status NoModel() const {
    if (absl::c_any_of(names_, IsDistributedShard)) {
      return Error(reason::kModelNotFound, place_, " has the data files of a ",
                   "distributed checkpoint but not its '",
                   kDistributedIndexName,
                   "'; put that hidden file into the folder");
    }
    if (Has(kPipelineIndexName)) {
      ASSIGN_OR_RETURN(const std::vector<std::string> components, Components());
      if (!components.empty()) {
        return Error(reason::kModelNotFound, place_,
                     " is a diffusers pipeline with the components ",
                     QuoteSome(components, 16), "; add one, such as ",
                     Quote("/" + components.back()),
                     ", to the model's name, or join them as the view's parts");
      }
    }
    // A caller may be allowed a folder's files and not its listing.
    const std::vector<std::string> subfolders =
        Subfolders().value_or(std::vector<std::string>());
    RETURN_IF_ERROR(context_.Check());
    if (names_.empty() && subfolders.empty()) {
      return Error(reason::kModelNotFound,
                   "there is no file or model folder at ",
                   path_.empty() ? "the top" : place_,
                   "; check the name against the list of models");
    }
    return Error(reason::kModelNotFound, place_, " has no model file",
                 names_.empty() ? "" : " among ", QuoteSome(names_),
                 subfolders.empty()
                     ? "; name the file to read"
                     : "; name the file to read, or one of the subfolders ",
                 QuoteSome(subfolders));
  }

  const Folder& folder_;
  const std::string path_;
  const std::string place_;
  const std::string variant_;
  const Context& context_;
  // Of the folder's files.
  std::vector<std::string> names_;
  std::vector<std::string> adapters_;
  // The best conventional name of each variant, the empty one included.
  std::map<std::string, std::string> best_of_variant_;
};

}  // namespace

absl::StatusOr<ModelEntry> ChooseEntry(const Folder& folder,
                                       const std::string& path,
                                       const Context& context,
                                       absl::string_view variant) {
  if (!path.empty()) {
    absl::StatusOr<FilePtr> file = folder.Open(path, context);
    if (file.ok()) return ModelEntry{path, *std::move(file)};
    if (!HasReason(file.status(), reason::kFileMissing)) return file.status();
  }
  return EntryChooser(folder, path, variant, context)
      .Choose(/*follow_latest=*/true);
}

}  // namespace loadstone
