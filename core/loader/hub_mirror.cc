#include "core/loader/hub_mirror.h"

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/base/heap_meter.h"
#include "core/base/status.h"
#include "core/folder/weight_files.h"
#include "core/remote/hub/hub_client.h"
#include "core/sources/hub_source.h"

namespace loadstone {
namespace {

// Fixed, since the commit is the hub's and would not change with it.
constexpr uint64_t kMirrorShardBytes = 5'000'000'000;

// The pickles in whose place a library looks for safetensors first.
constexpr absl::string_view kPickledWeights[] = {
    "pytorch_model.bin",           "pytorch_model.bin.index.json",
    "diffusion_pytorch_model.bin", "diffusion_pytorch_model.bin.index.json",
    "adapter_model.bin",           "open_clip_pytorch_model.bin"};

bool IsSafetensorsName(absl::string_view path) {
  return absl::EndsWith(path, ".safetensors") ||
         absl::EndsWith(path, ".safetensors.index.json");
}

// With the hub's ETag, a client reuses what it has downloaded from the hub
// itself. A mirror's ETag may be of any form.
FolderFile HubFolderFile(const std::string& path, const FilePtr& file) {
  FolderFile mirrored = FolderFile::Stored(path, file);
  const std::string etag = HubEtagOf(*file);
  if ((etag.size() == 40 || etag.size() == 64) &&
      absl::c_all_of(etag, absl::ascii_isxdigit))
    mirrored.etag = etag;
  return mirrored;
}

// Whether the error would be the same at every attempt and on every replica.
bool IsAboutTheModel(const absl::Status& status) {
  return absl::IsInvalidArgument(status) ||
         absl::IsFailedPrecondition(status) || absl::IsNotFound(status) ||
         HasReason(status, reason::kLimitExceeded);
}

class Mirror {
 public:
  Mirror(Lookup& lookup, const Source& source, const Context& context)
      : lookup_(lookup),
        source_(source),
        folder_(*source.model.folder),
        context_(context) {}

  absl::StatusOr<std::vector<FolderFile>> Collect(const std::string& path) {
    if (!path.empty()) {
      const absl::StatusOr<FilePtr> file = folder_.Open(path, context_);
      if (file.ok()) return std::vector<FolderFile>{HubFolderFile(path, *file)};
      if (!HasReason(file.status(), reason::kFileMissing)) return file.status();
    }
    if (IsSafetensorsName(path)) {
      ASSIGN_OR_RETURN(const std::vector<std::string> siblings,
                       folder_.List(std::string(ParentPath(path)), context_));
      RETURN_IF_ERROR(AddConverted(siblings));
    }
    for (std::vector<std::string> pending = {path}; !pending.empty();) {
      const std::string next = std::move(pending.back());
      pending.pop_back();
      RETURN_IF_ERROR(AddFilesIn(next));
      ASSIGN_OR_RETURN(const std::vector<std::string> below,
                       folder_.ListFolders(next, context_));
      pending.insert(pending.end(), below.begin(), below.end());
    }
    return std::move(files_);
  }

  // For the memory of the converted files.
  std::vector<MemoryCharge> TakeCharges() { return std::move(charges_); }

 private:
  absl::Status AddFilesIn(const std::string& directory) {
    ASSIGN_OR_RETURN(const std::vector<std::string> paths,
                     folder_.List(directory, context_));
    RETURN_IF_ERROR(context_.limits().files.Check(
        files_.size() + paths.size(), "the repository's count of files"));
    for (const std::string& path : paths) {
      ASSIGN_OR_RETURN(const FilePtr file, folder_.Open(path, context_));
      files_.push_back(HubFolderFile(path, file));
    }
    return AddConverted(paths);
  }

  // `paths` are the files of one folder. A pickle that does not convert is
  // still served, and its library loads it as it would from the hub.
  absl::Status AddConverted(const std::vector<std::string>& paths) {
    if (absl::c_any_of(paths, IsSafetensorsName)) return absl::OkStatus();
    // A file sorts before an index of the same stem, and is preferred to it.
    std::set<std::string> stems;
    for (const std::string& path : paths) {
      if (!absl::c_linear_search(kPickledWeights, BaseName(path))) continue;
      const std::string stem =
          JoinPath(ParentPath(path), WeightsStem(BaseName(path), ""));
      if (!stems.insert(stem).second) continue;
      const absl::Status status = Convert(path, stem);
      if (!IsAboutTheModel(status)) RETURN_IF_ERROR(status);
    }
    return absl::OkStatus();
  }

  absl::Status Convert(const std::string& path, const std::string& stem) {
    Source pickled = source_;
    pickled.model.path = path;
    ASSIGN_OR_RETURN(const Loaded<ResolvedView> loaded,
                     lookup_.View(pickled, v1::View(), context_));
    const ResolvedView& view = *loaded.value;
    RETURN_IF_ERROR(view.CheckAllSupported());
    if (!view.warnings().empty()) return absl::OkStatus();
    std::vector<FolderFile> weights;
    const auto make =
        [&](const Context& metered) -> absl::StatusOr<ResultCache::Entry> {
      RETURN_IF_ERROR(
          ExpectMemory(view.tensors().size() * kOutputBytesPerTensor, metered));
      ASSIGN_OR_RETURN(std::vector<FolderFile> made,
                       MakeWeightFiles(view.tensors(), view.metadata(),
                                       {.stem = stem,
                                        .max_shard_bytes = kMirrorShardBytes,
                                        .version = loaded.fingerprint}));
      RETURN_IF_ERROR(metered.Check());
      weights = std::move(made);
      return ResultCache::Entry();
    };
    ASSIGN_OR_RETURN(ResultCache::Entry entry,
                     lookup_.Schedule(loaded.charged_bytes,
                                      /*holds_inputs=*/false, context_, make));
    charges_.push_back(std::move(entry.charge));
    absl::c_move(weights, std::back_inserter(files_));
    return absl::OkStatus();
  }

  Lookup& lookup_;
  const Source& source_;
  const Folder& folder_;
  const Context& context_;
  std::vector<FolderFile> files_;
  std::vector<MemoryCharge> charges_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<const ModelFolder>> MirrorHubRepository(
    Lookup& lookup, const Source& source, const Context& context) {
  ASSIGN_OR_RETURN(const HubPath pinned,
                   HubPath::Parse(source.model.resolved_model));
  Mirror mirror(lookup, source, context);
  ASSIGN_OR_RETURN(std::vector<FolderFile> files,
                   mirror.Collect(source.model.path));
  return std::shared_ptr<const ModelFolder>(
      new ModelFolder(std::move(files), {}, pinned.revision),
      [charges = mirror.TakeCharges()](const ModelFolder* folder) {
        delete folder;
      });
}

}  // namespace loadstone
