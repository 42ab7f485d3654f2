// The methods of Lookup that find what a view's MergeLora steps read.

#include <memory>
#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/loader/lookup.h"
#include "core/view/lora/merge_inputs.h"

namespace loadstone {
namespace {

constexpr char kPeftWeightsStem[] = "adapter_model";

// Null if there is no such file, or none that the caller may read.
absl::StatusOr<FilePtr> OpenIfThere(const Source& source,
                                    const std::string& path,
                                    const Context& context) {
  if (path.empty()) return nullptr;
  absl::StatusOr<FilePtr> file = source.folder->Open(path, context);
  if (HasReason(file.status(), reason::kFileMissing) ||
      HasReason(file.status(), reason::kSourceNotAllowed)) {
    return nullptr;
  }
  return file;
}

// Opens the file `name` in the model's folder, if any, and adds it to `files`.
absl::StatusOr<FilePtr> OpenBeside(const Source& source, absl::string_view name,
                                   OpenFiles& files, const Context& context) {
  const std::string& model = source.model.path;
  ASSIGN_OR_RETURN(const FilePtr entry, OpenIfThere(source, model, context));
  const std::string path = JoinPath(entry ? ParentPath(model) : model, name);
  ASSIGN_OR_RETURN(FilePtr file, OpenIfThere(source, path, context));
  if (file != nullptr) files[{source.model.folder_id, path}] = file;
  return file;
}

// Another library's file may lie in a folder with PEFT's config.
bool IsSavedByPeft(const Loaded<ResolvedView>& weights) {
  return absl::c_any_of(weights.files,
                        [](const auto& file) {
                          return absl::StartsWith(BaseName(file.first.path),
                                                  kPeftWeightsStem);
                        }) ||
         absl::c_any_of(weights.value->tensors(), [](const NamedTensor& named) {
           return absl::StartsWith(named.name, kPeftKeyPrefix);
         });
}

}  // namespace

absl::StatusOr<Loaded<AdapterFiles>> Lookup::Adapter(const Source& source,
                                                     const Context& context) {
  // In a folder that holds a whole model too, the adapter is meant.
  Source narrowed = source;
  for (const char* extension : {".bin", ".safetensors"}) {
    if (source.published) break;
    std::string path =
        JoinPath(source.model.path, absl::StrCat(kPeftWeightsStem, extension));
    if (source.folder->Open(path, context).ok())
      narrowed.model.path = std::move(path);
  }
  ASSIGN_OR_RETURN(const Loaded<ResolvedView> weights,
                   View(narrowed, v1::View(), context));
  Loaded<AdapterFiles> loaded = {weights, nullptr, weights.charged_bytes};
  AdapterFiles adapter = {.weights = weights.value};
  if (IsSavedByPeft(weights)) {
    ASSIGN_OR_RETURN(adapter.config, OpenBeside(narrowed, kAdapterConfigName,
                                                loaded.files, context));
  }
  loaded.fingerprint = Fingerprint(weights.fingerprint, loaded.files);
  loaded.value = std::make_shared<const AdapterFiles>(std::move(adapter));
  return loaded;
}

absl::StatusOr<Loaded<MergeInputs>> Lookup::MergeInputsOf(
    const Source& source, const v1::View& view, const AdapterSources& adapters,
    const Context& context) {
  Loaded<MergeInputs> loaded;
  MergeInputs inputs;
  std::string versions;
  for (const std::string& name : AdapterNames(view)) {
    absl::StatusOr<Loaded<AdapterFiles>> adapter =
        Adapter(*adapters.at(name), context);
    RETURN_IF_ERROR(Annotate(adapter.status(), "adapter " + Quote(name)));
    inputs.adapters[name] = *adapter->value;
    loaded.files.merge(adapter->files);
    loaded.charged_bytes += adapter->charged_bytes;
    versions += adapter->fingerprint;
  }
  if (inputs.adapters.empty()) return loaded;
  ASSIGN_OR_RETURN(inputs.model_config,
                   OpenBeside(source, "config.json", loaded.files, context));
  loaded.fingerprint = Fingerprint(versions, loaded.files);
  loaded.value = std::make_shared<const MergeInputs>(std::move(inputs));
  return loaded;
}

}  // namespace loadstone
