#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/archive/zip_directory.h"
#include "core/formats/common/checks.h"
#include "core/formats/common/file_names.h"
#include "core/formats/pickle/unpickler.h"
#include "core/formats/pytorch/container.h"
#include "core/io/folder.h"

namespace loadstone::pytorch {
namespace {

using pickle::Value;

constexpr absl::string_view kPickleName = "data.pkl";

// The folder that the checkpoint is in, with its slash. torch names it after
// the file, and zipping it again may nest it or leave it out.
absl::StatusOr<std::string> FindFolder(const std::vector<ZipEntry>& entries) {
  std::vector<std::string> shallowest;
  int64_t least_depth = INT64_MAX;
  for (const ZipEntry& entry : entries) {
    if (BaseName(entry.name) != kPickleName) continue;
    const int64_t depth = absl::c_count(entry.name, '/');
    if (depth < least_depth) shallowest.clear();
    least_depth = std::min(least_depth, depth);
    if (depth == least_depth) shallowest.push_back(entry.name);
  }
  if (shallowest.empty()) {
    return Error(reason::kFormatUnsupported, "the zip archive has no ",
                 kPickleName, "; give a file that torch.save wrote");
  }
  if (shallowest.size() > 1) {
    return Error(reason::kModelAmbiguous, "the zip archive holds several ",
                 "checkpoints, ", QuoteSome(shallowest), "; zip one alone");
  }
  return std::string(absl::StripSuffix(shallowest[0], kPickleName));
}

// Whether a sample of stored entries all start with zeros. Reading them whole
// could take as long as streaming the model.
absl::StatusOr<bool> LookBlank(const FilePtr& archive,
                               const std::vector<const ZipEntry*>& entries,
                               const Context& context) {
  constexpr size_t kMostSampled = 64;
  constexpr uint64_t kSampleBytes = 64 * kKiB;
  const size_t count = std::min(entries.size(), kMostSampled);
  for (size_t i = 0; i < count; ++i) {
    const ZipEntry& entry = *entries[i * entries.size() / count];
    ASSIGN_OR_RETURN(const FilePtr file, OpenZipEntry(archive, entry, nullptr));
    ASSIGN_OR_RETURN(
        const std::string start,
        file->ReadString(0, std::min(entry.size, kSampleBytes), context));
    if (start.find_first_not_of('\0') != std::string::npos) return false;
  }
  return true;
}

class ZipContainer final : public Container {
 public:
  ZipContainer(FilePtr file, std::shared_ptr<SpillArea> spill_area,
               pickle::Heap& heap)
      : file_(std::move(file)),
        spill_area_(std::move(spill_area)),
        heap_(heap) {}

  absl::Status Open() {
    ASSIGN_OR_RETURN(entries_, ReadZipDirectory(*file_, heap_.context()));
    by_name_.reserve(entries_.size());
    for (const ZipEntry& entry : entries_) {
      if (!by_name_.try_emplace(entry.name, Slot{&entry}).second) {
        return Malformed("the zip archive has a duplicate entry ",
                         Quote(entry.name));
      }
    }
    ASSIGN_OR_RETURN(folder_, FindFolder(entries_));
    RETURN_IF_ERROR(ReadByteOrder());
    ASSIGN_OR_RETURN(data_, InspectData());
    ASSIGN_OR_RETURN(root_, ReadPickle(*Find(kPickleName)->entry));
    return absl::OkStatus();
  }

  absl::string_view format() const override {
    return Has("constants.pkl") ? "torchscript" : "pytorch-zip";
  }
  Value root() const override { return root_; }

  std::vector<std::string> warnings() const override {
    std::vector<std::string> warnings;
    if (data_ == Data::kAddedLater) {
      warnings.emplace_back(
          "the file was saved under torch.serialization.skip_data and filled "
          "in afterwards; any tensor that was left out is zeros");
    } else if (data_ == Data::kBlank) {
      warnings.emplace_back(
          "the file has no checksums and its tensors look like zeros; it may "
          "have been saved under torch.serialization.skip_data");
    }
    return warnings;
  }

  std::vector<LeftOut> DataOutsidePickle() const override {
    LeftOut constants("constant", "of the TorchScript code",
                      "freezing a module turns its weights into these, so "
                      "save it before torch.jit.freeze");
    LeftOut orphans("storage", "to which the pickle does not refer",
                    "save the file again with torch.save");
    LeftOut files("file", "beside the checkpoint in its zip archive",
                  "to read one, unpack the archive and name it");
    std::optional<absl::flat_hash_set<std::string>> referred;
    for (const ZipEntry& entry : entries_) {
      absl::string_view name = entry.name;
      if (entry.size == 0) continue;
      if (IsOtherWeightsFile(name)) files.Add(entry.name, entry.size);
      if (!absl::ConsumePrefix(&name, folder_)) continue;
      if (absl::StartsWith(name, "constants/")) {
        constants.Add(entry.name, entry.size);
      } else if (absl::ConsumePrefix(&name, "data/") &&
                 by_name_.at(entry.name).file == nullptr) {
        if (!referred.has_value()) referred = ReferredKeys();
        if (!referred->contains(name)) orphans.Add(entry.name, entry.size);
      }
    }
    return {constants, orphans, files};
  }

  absl::StatusOr<Storage> FindStorage(Value id) override {
    ASSIGN_OR_RETURN(const StorageId storage, ParseStorageId(id));
    Slot* slot = Find("data/", storage.key);
    if (slot == nullptr) {
      return Malformed("its storage ", Quote("data/" + storage.key),
                       " is missing from the archive");
    }
    const uint64_t size = slot->entry->size;
    if (size < storage.size_bytes) {
      return Truncated("the storage ", Quote(slot->entry->name), " has ", size,
                       " of its ", storage.size_bytes, " bytes");
    }
    if (size - storage.size_bytes >= storage.type->bytes) {
      return Malformed("the storage ", Quote(slot->entry->name), " has ", size,
                       " bytes where the pickle gives a size of ",
                       storage.size_bytes);
    }
    if (data_ == Data::kSkipped && size > 0) {
      return Unservable(
          "it was saved under torch.serialization.skip_data, so the file has "
          "no data for it; save it again with its data");
    }
    if (slot->file == nullptr) {
      ASSIGN_OR_RETURN(slot->file,
                       OpenZipEntry(file_, *slot->entry, spill_area_));
    }
    return Storage{WholeFile(slot->file), storage.type, big_endian_};
  }

  absl::StatusOr<const ScriptModule*> FindScriptModule(
      absl::string_view class_name) override {
    if (!absl::StartsWith(class_name, "__torch__.") ||
        absl::StartsWith(class_name, "__torch__.torch.classes.")) {
      return nullptr;
    }
    RETURN_IF_ERROR(heap_.SpendOnBytes(class_name.size()));
    const absl::string_view package =
        class_name.substr(0, class_name.rfind('.'));
    if (parsed_packages_.emplace(package).second) {
      const std::string path =
          absl::StrReplaceAll(package, {{".", "/"}}) + ".py";
      const Slot* slot = Find("code/", path);
      if (slot == nullptr) {
        return Malformed("the code of ", Quote(class_name), " is missing");
      }
      ASSIGN_OR_RETURN(const std::string source,
                       ReadZipEntry(*file_, *slot->entry, heap_.context()));
      RETURN_IF_ERROR(ParseScriptModules(source, package, heap_, modules_));
    }
    const auto found = modules_.find(class_name);
    return found == modules_.end() ? nullptr : &found->second;
  }

 private:
  // What became of the storages' bytes.
  enum class Data {
    kSaved,
    // skip_data left room for them, which is still zeros.
    kSkipped,
    // Something has since written into that room.
    kAddedLater,
    // Zeros in a file without checksums: skipped, or saved so.
    kBlank,
  };

  struct Slot {
    const ZipEntry* entry;
    // Null until a tensor needs it.
    FilePtr file;
  };

  bool Has(absl::string_view name) const {
    return by_name_.contains(absl::StrCat(folder_, name));
  }

  bool IsOtherWeightsFile(absl::string_view path) const {
    const absl::string_view name = BaseName(path);
    // TorchScript keeps several pickles of its own beside data.pkl.
    const bool is_own = absl::EndsWith(name, ".pkl") &&
                        absl::StripSuffix(path, name) == folder_;
    return !is_own && !absl::StartsWith(name, ".") &&
           KindOfFile(name) != FileKind::kOther;
  }

  // The keys of all the storages in the pickle, of whatever class.
  absl::flat_hash_set<std::string> ReferredKeys() const {
    absl::flat_hash_set<std::string> keys;
    for (const pickle::Object& object : heap_.objects()) {
      if (object.kind != pickle::Object::kPersistent) continue;
      const absl::StatusOr<StorageId> id = ParseStorageId(object.arguments);
      keys.insert(id.ok() ? id->key
                          : StorageKey(object.arguments[2]).value_or(""));
    }
    return keys;
  }

  // Under skip_data, the storages lack the checksums that the pickle has.
  absl::StatusOr<Data> InspectData() {
    const std::string prefix = folder_ + "data/";
    std::vector<const ZipEntry*> storages;
    for (const ZipEntry& entry : entries_) {
      if (entry.size == 0 || !absl::StartsWith(entry.name, prefix)) continue;
      if (entry.crc32 != 0 || !entry.stored()) return Data::kSaved;
      storages.push_back(&entry);
    }
    if (storages.empty()) return Data::kSaved;
    ASSIGN_OR_RETURN(const bool blank,
                     LookBlank(file_, storages, heap_.context()));
    if (Find(kPickleName)->entry->crc32 == 0) {
      return blank ? Data::kBlank : Data::kSaved;
    }
    return blank ? Data::kSkipped : Data::kAddedLater;
  }

  Slot* Find(absl::string_view name, absl::string_view rest = "") {
    const auto found = by_name_.find(absl::StrCat(folder_, name, rest));
    return found == by_name_.end() ? nullptr : &found->second;
  }

  absl::Status ReadByteOrder() {
    const Slot* slot = Find("byteorder");
    if (slot == nullptr) return absl::OkStatus();
    ASSIGN_OR_RETURN(std::string order,
                     ReadZipEntry(*file_, *slot->entry, heap_.context()));
    absl::StripAsciiWhitespace(&order);
    big_endian_ = order == "big";
    if (big_endian_ || order == "little") return absl::OkStatus();
    return Malformed("its byteorder is ", Quote(order), ", not little or big");
  }

  absl::StatusOr<Value> ReadPickle(const ZipEntry& entry) const {
    const Context& context = heap_.context();
    ASSIGN_OR_RETURN(const FilePtr file,
                     OpenZipEntry(file_, entry, spill_area_));
    // A huge pickle may be mostly bytes objects, which need not be read.
    if (entry.stored() && entry.size > context.limits().header_bytes.value) {
      pickle::ByteCursor cursor(WholeFile(file), context);
      return pickle::Unpickle(cursor, heap_);
    }
    ASSIGN_OR_RETURN(std::string bytes, ReadZipEntry(*file_, entry, context));
    pickle::ByteCursor cursor(file, std::move(bytes), context);
    return pickle::Unpickle(cursor, heap_);
  }

  const FilePtr file_;
  const std::shared_ptr<SpillArea> spill_area_;
  pickle::Heap& heap_;
  std::vector<ZipEntry> entries_;
  absl::flat_hash_map<absl::string_view, Slot> by_name_;
  std::string folder_;
  bool big_endian_ = false;
  Data data_ = Data::kSaved;
  Value root_;
  absl::flat_hash_set<std::string> parsed_packages_;
  ScriptModules modules_;
};

}  // namespace

absl::StatusOr<ContainerPtr> OpenZip(const FilePtr& file,
                                     std::shared_ptr<SpillArea> spill_area,
                                     pickle::Heap& heap) {
  auto container =
      std::make_unique<ZipContainer>(file, std::move(spill_area), heap);
  RETURN_IF_ERROR(container->Open());
  return container;
}

}  // namespace loadstone::pytorch
