#include "core/loader/view_folder.h"

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "core/base/heap_meter.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/folder/config_rewrite.h"
#include "core/folder/fp8_config.h"
#include "core/folder/gguf_config.h"
#include "core/folder/pipeline.h"
#include "core/folder/weight_files.h"
#include "core/formats/quantized/config.h"
#include "core/loader/pipeline_merges.h"
#include "core/remote/hub/hub_client.h"
#include "core/store/layout.h"
#include "core/tensor/fp8_quantization.h"
#include "core/view/lora/ties.h"

namespace loadstone {
namespace {

// Change this with any change to the bytes that a folder's files get, so that
// clients see a new commit.
constexpr char kFolderVersion[] = "1";
constexpr char kConfigName[] = "config.json";

// The weights of the whole model, or of one subfolder of a pipeline.
struct Component {
  // Relative to the model's folder; empty for the top.
  std::string folder;
  // The base name of the file that the weights are read from.
  std::string entry_name;
  Loaded<ResolvedView> view;
  // The view without its steps.
  Loaded<ResolvedView> stored;
  bool casts = false;
  bool dequantizes = false;
  bool merges = false;
  // Of the last Quantize step, if there is one; see Fp8BlockSide().
  std::optional<int64_t> fp8_block_side;
};

// The views that lie below a caller's view of `source`.
absl::Span<v1::View> PublishedViews(Source& source) {
  return source.published ? absl::MakeSpan(source.published->views)
                          : absl::Span<v1::View>();
}

bool HasCast(const v1::View& view) {
  return absl::c_any_of(view.steps(),
                        [](const v1::Step& step) { return step.has_cast(); });
}

void NoteQuantizeSteps(const v1::View& view, Component& component) {
  for (const v1::Step& step : view.steps()) {
    if (step.has_quantize())
      component.fp8_block_side = Fp8BlockSide(step.quantize());
  }
}

// Tells in `config` how a Quantize step has left the component's weights.
absl::Status AddQuantization(const Component& component, FilePtr& config,
                             const Context& context) {
  if (!component.fp8_block_side.has_value()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string quantization,
                   MakeFp8Config(component.view.value->tensors(),
                                 *component.fp8_block_side));
  if (quantization.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string text, ReadConfigText(*config, context));
  config = MakeMemoryFile(
      kConfigName, AppendConfigField(WithoutQuantization(text),
                                     "quantization_config", quantization));
  return absl::OkStatus();
}

bool HasDequantize(const v1::View& view) {
  return absl::c_any_of(
      view.steps(), [](const v1::Step& step) { return step.has_dequantize(); });
}

// Takes out of the side files what describes the stored quantisation, once a
// Dequantize step has undone it.
absl::Status DropQuantization(const Component& component,
                              std::map<std::string, FilePtr>& side_files,
                              std::vector<std::string>& warnings,
                              const Context& context) {
  if (!component.dequantizes) return absl::OkStatus();
  const auto count_codes = [](const ResolvedView& view) {
    return absl::c_count_if(view.tensors(), [](const NamedTensor& named) {
      return named.encoding != nullptr;
    });
  };
  const auto stored = count_codes(*component.stored.value);
  const auto left = count_codes(*component.view.value);
  if (stored == 0) return absl::OkStatus();
  // A Quantize step states its own settings afterwards.
  if (left > 0 && !component.fp8_block_side.has_value()) {
    if (left < stored) {
      warnings.emplace_back(
          "only some weights were dequantized, and the config still says that "
          "all are quantized; dequantize all, or correct the config");
    }
    return absl::OkStatus();
  }
  std::erase_if(side_files, [&](const auto& file) {
    const absl::string_view name = BaseName(file.first);
    return ParentPath(file.first) == component.folder && name != kConfigName &&
           (quantized::IsQuantizationConfigName(name) ||
            name == "quantization_config.json");
  });
  const auto config = side_files.find(JoinPath(component.folder, kConfigName));
  if (config == side_files.end()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string text,
                   ReadConfigText(*config->second, context));
  if (std::string plain = WithoutQuantization(text); plain != text)
    config->second = MakeMemoryFile(kConfigName, std::move(plain));
  return absl::OkStatus();
}

// An ONNX model's tensors are of no use without its graph, and have names that
// no library expects. So unless a view changes them, its files stay as they
// are.
bool IsWholeGraph(const ResolvedView& resolved, const Source& source,
                  const v1::View& view) {
  const auto is_empty = [](const v1::View& each) {
    return each.ByteSizeLong() == 0;
  };
  return resolved.format() == "onnx" && is_empty(view) &&
         (!source.published ||
          absl::c_all_of(source.published->views, is_empty));
}

// Gives a GGUF model under transformers' names the config that its metadata
// stands for, and returns whether it did. That replaces any config.json beside
// the file, which is often a stub or another model's.
absl::StatusOr<bool> AddGgufConfig(const Component& component,
                                   std::map<std::string, FilePtr>& side_files,
                                   std::vector<std::string>& warnings,
                                   const Context& context) {
  const ResolvedView& view = *component.view.value;
  if (view.format() != "gguf" || !HasTransformersNames(view.tensors()))
    return false;
  const std::string path = JoinPath(component.folder, kConfigName);
  absl::StatusOr<std::string> config = MakeLlamaConfig(
      view.metadata(), component.stored.value->tensors(), context);
  if (HasReason(config.status(), reason::kExportUnsupported)) {
    if (!side_files.contains(path))
      warnings.emplace_back(config.status().message());
    return false;
  }
  RETURN_IF_ERROR(config.status());
  side_files[path] = MakeMemoryFile(kConfigName, *std::move(config));
  return true;
}

// Finds what a folder is made from, which each call must do again, since files
// come and go. Making the folder from that is left to the cache.
class FolderSurvey {
 public:
  FolderSurvey(Lookup& lookup, const Source& source, const v1::View& view,
               const FolderOptions& options)
      : lookup_(lookup),
        source_(source),
        view_(view),
        options_(options),
        merges_(lookup) {}

  absl::Status Run(const Context& context) {
    const std::string& path = source_.model.path;
    const absl::Status opened =
        path.empty() ? Error(reason::kFileMissing, "")
                     : source_.folder->Open(path, context).status();
    if (!HasReason(opened, reason::kFileMissing)) RETURN_IF_ERROR(opened);
    top_ = std::string(opened.ok() ? ParentPath(path) : path);
    ASSIGN_OR_RETURN(const std::vector<std::string> names,
                     ListNames("", context));

    // A diffusers pipeline has its weights in subfolders alone. A checkpoint at
    // its top is another form of it, which is served only if it is named.
    const bool has_parts =
        !view_.parts().empty() ||
        (source_.published && !source_.published->views[0].parts().empty());
    const bool is_diffusers = !opened.ok() && !has_parts &&
                              absl::c_linear_search(names, kDiffusersIndex);
    // A sentence model's first module may lie in a subfolder, as its others do.
    const bool only_modules = !opened.ok() && !has_parts &&
                              absl::c_linear_search(names, kSentenceModules) &&
                              absl::c_none_of(names, HasModelExtension);
    if (!is_diffusers && !only_modules)
      RETURN_IF_ERROR(AddComponent("", path, context));
    RETURN_IF_ERROR(AddSideFiles("", names, context));
    if (!is_diffusers) side_files_.erase(kDiffusersIndex);

    const auto index =
        side_files_.find(is_diffusers ? kDiffusersIndex : kSentenceModules);
    if (index == side_files_.end()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const std::vector<std::string> subfolders,
                     ReadComponentFolders(*index->second, context));
    for (const std::string& subfolder : subfolders) {
      ASSIGN_OR_RETURN(const std::vector<std::string> inside,
                       ListNames(subfolder, context));
      if (absl::c_any_of(inside, HasModelExtension)) {
        RETURN_IF_ERROR(Annotate(
            AddComponent(subfolder, JoinPath(top_, subfolder), context),
            "component " + Quote(subfolder)));
      }
      RETURN_IF_ERROR(AddSideFiles(subfolder, inside, context));
    }
    // A model with weights at its top has merged its adapters there.
    if (is_diffusers || only_modules) RETURN_IF_ERROR(merges_.CheckAllPlaced());
    if (!weight_files_.empty()) return absl::OkStatus();
    return Error(reason::kNotAModel, "no subfolder that ", Quote(index->first),
                 " names has weights; copy the whole pipeline");
  }

  // Names the folder that Make() gives, but for the side files' versions.
  std::string Request() const {
    std::vector<std::string> parts = {top_};
    for (const Component& component : components_) {
      parts.push_back(component.folder);
      parts.push_back(component.view.fingerprint);
    }
    for (const auto& [path, file] : side_files_) parts.push_back(path);
    return RequestDigest(
        "folder", absl::StrCat(kFolderVersion, " ", options_.max_shard_bytes),
        parts);
  }

  std::string source_ids() const { return SourceIds(weight_files_); }

  // What the memory budget charges for the views that Make() reads.
  uint64_t input_bytes() const {
    uint64_t bytes = 0;
    for (const Component& component : components_)
      bytes += component.view.charged_bytes;
    return bytes;
  }

  absl::StatusOr<ResultCache::Entry> Make(const Context& context) const {
    std::vector<FolderFile> files;
    std::vector<std::string> warnings;
    std::map<std::string, FilePtr> side_files = side_files_;
    OpenFiles used = weight_files_;
    for (const auto& [path, file] : side_files_) used[KeyOf(path)] = file;

    for (const Component& component : components_) {
      const ResolvedView& view = *component.view.value;
      RETURN_IF_ERROR(
          ExpectMemory(view.tensors().size() * kOutputBytesPerTensor, context));
      ASSIGN_OR_RETURN(const bool has_made_config,
                       AddGgufConfig(component, side_files, warnings, context));
      RETURN_IF_ERROR(
          DropQuantization(component, side_files, warnings, context));
      const auto config_file =
          side_files.find(JoinPath(component.folder, kConfigName));
      std::string config;
      if (config_file != side_files.end()) {
        ASSIGN_OR_RETURN(config, ReadConfigText(*config_file->second, context));
        if (component.merges &&
            view::lora::NeedsUntiedConfig(view.tensors(),
                                          component.stored.value->tensors())) {
          config = view::lora::UntiedConfig(std::move(config));
          config_file->second = MakeMemoryFile(kConfigName, config);
        }
        // A view that leaves the types alone loads as the original does, even
        // if its config states another type than its tensors have.
        const std::optional<DataType> dtype = MainFloatType(view.tensors());
        if (dtype.has_value() &&
            (component.casts || component.dequantizes || has_made_config ||
             dtype != MainFloatType(component.stored.value->tensors()))) {
          config_file->second =
              MakeMemoryFile(kConfigName, SetConfigType(config, *dtype));
        }
        RETURN_IF_ERROR(
            AddQuantization(component, config_file->second, context));
      }
      ASSIGN_OR_RETURN(
          std::vector<FolderFile> weights,
          MakeWeightFiles(
              view.tensors(), view.metadata(),
              {.stem = JoinPath(component.folder,
                                WeightsStem(component.entry_name, config)),
               .config = config,
               .max_shard_bytes = options_.max_shard_bytes,
               .version = kFolderVersion + component.view.fingerprint}));
      absl::c_move(weights, std::back_inserter(files));
      for (const std::string& warning : view.warnings()) {
        warnings.push_back(
            component.folder.empty()
                ? warning
                : absl::StrCat(Quote(component.folder), ": ", warning));
      }
    }
    RETURN_IF_ERROR(
        context.limits().files.Check(files.size(), "the count of shards"));
    for (auto& [path, file] : side_files) {
      // An ONNX model that was uploaded alone has no name but its digest.
      const bool unnamed =
          side_files.size() == 1 && layout::HasStoreScheme(path);
      files.push_back(
          FolderFile::Stored(unnamed ? "model.onnx" : path, std::move(file)));
    }
    const auto folder = std::make_shared<const ModelFolder>(
        std::move(files), std::move(warnings));
    return ResultCache::Entry{folder, folder->MemoryBytes(), std::move(used)};
  }

 private:
  // `path` is relative to the model's folder.
  FileKey KeyOf(absl::string_view path) const {
    return {source_.model.folder_id, JoinPath(top_, path)};
  }

  // The base names of the files in a subfolder of the model's folder.
  absl::StatusOr<std::vector<std::string>> ListNames(
      absl::string_view subfolder, const Context& context) const {
    ASSIGN_OR_RETURN(std::vector<std::string> names,
                     source_.folder->List(JoinPath(top_, subfolder), context));
    for (std::string& name : names) name = std::string(BaseName(name));
    return names;
  }

  absl::Status AddComponent(const std::string& folder, const std::string& path,
                            const Context& context) {
    Source source = source_;
    source.model.path = path;
    // Parts make up the weights at the top, and no subfolder's. The caller's
    // view can be large, so it is copied only if it must change.
    const bool changes = !folder.empty() && (!view_.parts().empty() ||
                                             !AdapterNames(view_).empty());
    v1::View changed;
    if (changes) CopyExcept(view_, {"parts"}, changed);
    if (!folder.empty())
      RETURN_IF_ERROR(merges_.Narrow(folder, source, changed, context));
    const v1::View& view = changes ? changed : view_;
    for (v1::View& below : PublishedViews(source)) {
      if (!folder.empty()) below.clear_parts();
    }

    Component component = {.folder = folder};
    ASSIGN_OR_RETURN(component.view, lookup_.View(source, view, context));
    RETURN_IF_ERROR(component.view.value->CheckFits());
    RETURN_IF_ERROR(component.view.value->CheckAllSupported());
    const bool is_graph = IsWholeGraph(*component.view.value, source, view);
    component.casts = HasCast(view);
    component.dequantizes = HasDequantize(view);
    component.merges = !AdapterNames(view).empty();
    for (v1::View& below : PublishedViews(source)) {
      component.casts |= HasCast(below);
      component.merges |= !AdapterNames(below).empty();
      NoteQuantizeSteps(below, component);
      component.dequantizes |= HasDequantize(below);
      below.clear_steps();
    }
    NoteQuantizeSteps(view, component);
    v1::View without_steps;
    CopyExcept(view, {"steps"}, without_steps);
    ASSIGN_OR_RETURN(component.stored,
                     lookup_.View(source, without_steps, context));
    const OpenFiles& files = component.view.files;
    weight_files_.insert(files.begin(), files.end());
    std::vector<std::string> stored_paths;
    for (const auto& [key, file] : component.stored.files) {
      if (!quantized::IsQuantizationConfigName(BaseName(key.path)))
        stored_paths.push_back(key.path);
    }
    if (!stored_paths.empty()) {
      // Shards start as their index does, so any of the files will do.
      const std::string& entry = stored_paths.front();
      component.entry_name = std::string(BaseName(entry));
      // Any file that is alone in a folder is taken for its model.
      if (stored_paths.size() == 1 && entry != path &&
          component.entry_name[0] == '.')
        return Error(reason::kNotAModel, "the folder has only a hidden file");
    }
    if (is_graph) {
      for (const auto& [key, file] : files)
        side_files_[key.path.substr(top_.empty() ? 0 : top_.size() + 1)] = file;
      return absl::OkStatus();
    }
    if (component.view.value->tensors().empty()) {
      return Error(reason::kNotAModel,
                   "the view has no tensors, and a model would load from its "
                   "folder with random weights; check its steps and its key");
    }
    components_.push_back(std::move(component));
    return absl::OkStatus();
  }

  absl::Status AddSideFiles(const std::string& folder,
                            std::vector<std::string> names,
                            const Context& context) {
    if (absl::c_linear_search(names, "tokenizer_config.json")) {
      ASSIGN_OR_RETURN(
          const std::vector<std::string> templates,
          ListNames(JoinPath(folder, kChatTemplateFolder), context));
      for (const std::string& name : templates)
        names.push_back(JoinPath(kChatTemplateFolder, name));
    }
    for (const std::string& name : names) {
      const std::string path = JoinPath(folder, name);
      const FileKey key = KeyOf(path);
      // Weights may have any name, since formats are told by content. A view
      // reads configs too, which stay side files.
      if (!options_.side_files.Serves(name) ||
          (weight_files_.contains(key) &&
           !quantized::IsQuantizationConfigName(name)))
        continue;
      ASSIGN_OR_RETURN(FilePtr file, source_.folder->Open(key.path, context));
      if (!options_.side_files.ServesLink(name, file->link_target())) {
        return Error(reason::kSourceForbidden, Quote(path),
                     " is a link to a file that is no part of a model; remove "
                     "it, or put a copy in its place");
      }
      side_files_[path] = std::move(file);
    }
    return absl::OkStatus();
  }

  Lookup& lookup_;
  const Source& source_;
  const v1::View& view_;
  const FolderOptions& options_;
  PipelineMerges merges_;

  // The model's folder, within its source.
  std::string top_;
  std::vector<Component> components_;
  OpenFiles weight_files_;
  // By their paths in the model's folder.
  std::map<std::string, FilePtr> side_files_;
};

}  // namespace

absl::StatusOr<Loaded<ModelFolder>> LoadViewFolder(Lookup& lookup,
                                                   const Source& source,
                                                   const v1::View& view,
                                                   const FolderOptions& options,
                                                   const Context& context) {
  const std::string& model =
      source.published ? source.published->model : source.model.resolved_model;
  FolderOptions for_source = options;
  for_source.side_files.any_name =
      absl::StartsWith(model, kHubScheme) || layout::HasStoreScheme(model);
  FolderSurvey survey(lookup, source, view, for_source);
  RETURN_IF_ERROR(survey.Run(context));
  return lookup.Get<ModelFolder>(
      source, survey.Request(), context,
      [&](const Context& shared) {
        return lookup.Schedule(
            survey.input_bytes(), /*holds_inputs=*/false, shared,
            [&](const Context& metered) { return survey.Make(metered); });
      },
      survey.source_ids());
}

}  // namespace loadstone
