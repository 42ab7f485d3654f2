#include "core/formats/archive_folder.h"

#include <algorithm>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/memory/memory.h"
#include "absl/strings/match.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/archive/tar_directory.h"
#include "core/formats/archive/zip_directory.h"
#include "core/formats/common/file_names.h"
#include "core/formats/common/file_range.h"
#include "core/formats/common/head.h"
#include "core/formats/common/little_endian.h"

namespace loadstone {
namespace {

constexpr absl::string_view kTorchPickleName = "data.pkl";

// Other things that come as a zip archive, by how an entry's name ends. The
// first match wins.
constexpr struct {
  absl::string_view suffix;
  absl::string_view what;
} kOtherArchives[] = {
    {"/archive_format", "a torch.export archive (.pt2)"},
    {"/extern_modules", "a torch.package archive"},
    {".weights.h5", "a Keras archive"},
};

// Of weights in formats that are not read.
constexpr absl::string_view kUnreadExtensions[] = {
    ".h5", ".hdf5", ".keras", ".msgpack", ".tflite", ".pdparams", ".pdiparams"};

// torch.save writes its pickle first, which spares a look at the directory.
bool StartsWithTorchPickle(absl::string_view head) {
  constexpr size_t kNameSizeOffset = 26;
  return head.size() > kZipLocalHeaderBytes &&
         BaseName(head.substr(kZipLocalHeaderBytes,
                              LoadLittleEndian<uint16_t>(
                                  head, kNameSizeOffset))) == kTorchPickleName;
}

absl::StatusOr<ArchiveKind> ClassifyZip(const std::vector<ZipEntry>& entries) {
  const auto has = [&](auto matches) {
    return absl::c_any_of(
        entries, [&](const ZipEntry& entry) { return matches(entry.name); });
  };
  const auto has_suffix = [&](absl::string_view suffix) {
    return has([&](auto& name) { return absl::EndsWith(name, suffix); });
  };
  const auto unsupported = [](absl::string_view what) {
    return Error(reason::kFormatUnsupported, "the file is ", what,
                 "; save its weights with torch.save or as safetensors");
  };
  if (has([](auto& name) { return BaseName(name) == kTorchPickleName; })) {
    return ArchiveKind::kTorch;
  }
  for (const auto& other : kOtherArchives) {
    if (has_suffix(other.suffix)) return unsupported(other.what);
  }
  if (has_suffix("/model.json") && has_suffix("/tensors/0")) {
    return unsupported("TorchScript from before torch 1.3");
  }
  const bool has_model = has([](auto& name) {
    return HasModelExtension(name) || IsDistributedShard(name);
  });
  return has_suffix(".npy") && !has_model ? ArchiveKind::kNumpy
                                          : ArchiveKind::kFolder;
}

}  // namespace

absl::StatusOr<ArchiveKind> ClassifyArchive(const FilePtr& file,
                                            absl::string_view head,
                                            const Context& context) {
  if (LooksLikeZip(head)) {
    if (StartsWithTorchPickle(head)) return ArchiveKind::kTorch;
    ASSIGN_OR_RETURN(const auto entries, ReadZipDirectory(*file, context));
    return ClassifyZip(entries);
  }
  ASSIGN_OR_RETURN(const auto members, ReadTarDirectory(file, context));
  const bool is_torch =
      members.contains("sys_info") ||
      (members.contains("pickle") && members.contains("storages"));
  return is_torch ? ArchiveKind::kTorch : ArchiveKind::kFolder;
}

absl::StatusOr<std::unique_ptr<ArchiveFolder>> ArchiveFolder::Create(
    FilePtr archive, std::shared_ptr<SpillArea> spill_area,
    const Context& context) {
  auto folder = absl::WrapUnique(new ArchiveFolder());
  ASSIGN_OR_RETURN(const std::string head, ReadHead(*archive, context));
  if (LooksLikeZip(head)) {
    ASSIGN_OR_RETURN(const auto entries, ReadZipDirectory(*archive, context));
    RETURN_IF_ERROR(context.limits().files.Check(
        entries.size(), "the archive's count of files"));
    for (const ZipEntry& entry : entries) {
      folder->Add(entry.name, {.size = entry.size, .zip_entry = entry});
    }
  } else {
    ASSIGN_OR_RETURN(const auto members, ReadTarDirectory(archive, context));
    for (const auto& [name, range] : members) {
      folder->Add(name, {.size = range.size, .offset = range.offset});
    }
  }
  folder->archive_ = std::move(archive);
  folder->spill_area_ = std::move(spill_area);
  return folder;
}

void ArchiveFolder::Add(absl::string_view name, Member member) {
  // Folders, and the resource forks that macOS adds.
  if (absl::EndsWith(name, "/") || absl::StartsWith(BaseName(name), "._")) {
    return;
  }
  // Unpacking drops a leading slash too. The name never reaches a file system.
  name.remove_prefix(std::min(name.find_first_not_of('/'), name.size()));
  const std::string printable =
      IsValidUtf8(name) ? std::string(name) : Printable(name);
  members_[NormalizePath(printable).value_or(Printable(name))] =
      std::move(member);
}

absl::StatusOr<FilePtr> ArchiveFolder::Open(const std::string& path,
                                            const Context&) const {
  const auto found = members_.find(path);
  if (found == members_.end()) {
    return Error(reason::kFileMissing, "the archive has no file ", Quote(path));
  }
  const absl::MutexLock lock(&mutex_);
  if (const auto open = opened_.find(path); open != opened_.end()) {
    return open->second;
  }
  const Member& member = found->second;
  FileRange range{archive_, member.offset, member.size};
  if (member.zip_entry.has_value()) {
    ASSIGN_OR_RETURN(range.file,
                     OpenZipEntry(archive_, *member.zip_entry, spill_area_));
  }
  return opened_[path] = MakeRangeFile(path, std::move(range));
}

absl::StatusOr<std::vector<std::string>> ArchiveFolder::List(
    const std::string& path, const Context&) const {
  std::vector<std::string> paths;
  for (const auto& [name, member] : members_) {
    if (ParentPath(name) == path) paths.push_back(name);
  }
  return paths;
}

absl::StatusOr<std::vector<std::string>> ArchiveFolder::ListFolders(
    const std::string& path, const Context&) const {
  std::vector<absl::string_view> paths;
  paths.reserve(members_.size());
  for (const auto& [name, member] : members_) paths.push_back(name);
  return FoldersAmong(paths, path);
}

std::vector<std::string> ArchiveFolder::TopmostModelFolders() const {
  // By the kind of file and then by depth, the best first.
  std::map<std::pair<FileKind, int64_t>, std::set<std::string>> folders;
  for (const auto& [path, member] : members_) {
    const absl::string_view name = BaseName(path);
    const FileKind kind =
        IsDistributedShard(name) ? FileKind::kModel : KindOfFile(name);
    if (kind == FileKind::kOther || IsCompanion(name)) continue;
    folders[{kind, absl::c_count(path, '/')}].emplace(ParentPath(path));
  }
  if (folders.empty()) return {};
  const std::set<std::string>& best = folders.begin()->second;
  return {best.begin(), best.end()};
}

absl::StatusOr<ModelEntry> ArchiveFolder::ChooseModel(
    absl::string_view variant, const Context& context) const {
  const std::vector<std::string> folders = TopmostModelFolders();
  if (folders.size() > 1) {
    return Error(reason::kModelAmbiguous, "the archive has models in several ",
                 "folders, ", QuoteSome(folders), "; unpack it and name one");
  }
  if (folders.empty()) {
    std::vector<std::string> names;
    names.reserve(members_.size());
    for (const auto& [name, member] : members_) names.push_back(name);
    return Error(reason::kFormatUnsupported,
                 "the file is an archive with no model's file; it holds ",
                 names.empty() ? "nothing" : QuoteSome(names, 4),
                 "; if the model is among these, unpack it");
  }
  absl::StatusOr<ModelEntry> entry =
      ChooseEntry(*this, folders[0], context, variant);
  if (HasReason(entry.status(), reason::kModelAmbiguous)) {
    return Error(reason::kModelAmbiguous, "in the archive, ",
                 entry.status().message(),
                 "; to name its files, unpack the archive first");
  }
  RETURN_IF_ERROR(entry.status());
  // NeMo and Megatron keep values other than tensors in this file.
  const std::string index = JoinPath(folders[0], kDistributedIndexName);
  if (BaseName(entry->path) == "common.pt" && members_.contains(index)) {
    return ChooseEntry(*this, index, context);
  }
  // Their advice is to name a file. UnopenedWeights() tells of the same files.
  entry->warnings.clear();
  return entry;
}

LeftOut ArchiveFolder::UnopenedWeights() const {
  LeftOut unopened("file", "of the archive",
                   "to read one, unpack the archive and name it");
  const absl::MutexLock lock(&mutex_);
  for (const auto& [path, member] : members_) {
    const absl::string_view name = BaseName(path);
    const bool is_weights =
        IsDistributedShard(name) ||
        (KindOfFile(name) != FileKind::kOther && !IsIndexName(name));
    if (is_weights && !opened_.contains(path)) unopened.Add(path, member.size);
  }
  return unopened;
}

LeftOut ArchiveFolder::UnreadableWeights() const {
  LeftOut unreadable("file", "of the archive in formats that are not read",
                     "load them with the library that wrote them, and save "
                     "the weights with torch.save or as safetensors");
  for (const auto& [path, member] : members_) {
    const auto ends_path =
        [name = absl::string_view(path)](absl::string_view extension) {
          return absl::EndsWithIgnoreCase(name, extension);
        };
    // NeMo may keep each tensor as a Zarr array, which is a folder of chunks.
    const std::string folder(ParentPath(path));
    const bool is_zarr_chunk = members_.contains(JoinPath(folder, ".zarray")) &&
                               !absl::StartsWith(BaseName(path), ".");
    const bool is_tensorflow_shard =
        absl::StrContains(BaseName(path), ".data-0");
    if (is_zarr_chunk) {
      unreadable.Add(folder, member.size);
    } else if (is_tensorflow_shard ||
               absl::c_any_of(kUnreadExtensions, ends_path)) {
      unreadable.Add(path, member.size);
    }
  }
  return unreadable;
}

}  // namespace loadstone
