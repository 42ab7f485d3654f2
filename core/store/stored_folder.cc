#include "core/store/stored_folder.h"

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "core/base/status.h"
#include "core/base/text.h"

namespace loadstone {
namespace {

// A blob under the name that its model gives it.
class StoredFile final : public ByteFile {
 public:
  StoredFile(std::string name, const std::string& digest, FilePtr blob,
             std::shared_ptr<ReadLog> log)
      : name_(std::move(name)),
        digest_(digest),
        identity_(layout::kUploadScheme + digest),
        blob_(std::move(blob)),
        log_(std::move(log)) {}

  const std::string& name() const override { return name_; }
  uint64_t size() const override { return blob_->size(); }
  const std::string& identity() const override { return identity_; }
  std::optional<absl::string_view> InMemory() const override {
    return blob_->InMemory();
  }
  absl::StatusOr<DiskPlace> ImmutablePlace(
      ByteExtent extent, const Context& context) const override {
    NoteRead();
    return blob_->ImmutablePlace(extent, context);
  }
  bool is_remote() const override { return blob_->is_remote(); }
  bool Expect(absl::Span<const ByteExtent> extents,
              Expectations& expectations) const override {
    return blob_->Expect(extents, expectations);
  }
  absl::Status Fetch(absl::Span<const ByteExtent> extents,
                     const Context& context) const override {
    NoteRead();
    return blob_->Fetch(extents, context);
  }

 private:
  absl::Status ReadChecked(absl::Span<const ReadRange> ranges,
                           const Context& context) const override {
    NoteRead();
    return blob_->Read(ranges, context);
  }

  void NoteRead() const {
    if (log_ != nullptr) log_->Add(digest_);
  }

  const std::string name_;
  const std::string digest_;
  const std::string identity_;
  const FilePtr blob_;
  const std::shared_ptr<ReadLog> log_;
};

class StoredFolder final : public Folder {
 public:
  StoredFolder(StoreBackend& backend,
               std::shared_ptr<const layout::Contents> contents,
               std::shared_ptr<ReadLog> log)
      : backend_(backend),
        contents_(std::move(contents)),
        log_(std::move(log)) {}

  absl::StatusOr<FilePtr> Open(const std::string& path,
                               const Context&) const override {
    const auto found = contents_->files.find(path);
    if (found == contents_->files.end()) {
      return Error(reason::kFileMissing, "there is no file ", Quote(path),
                   " among those uploaded; upload all of the model's files and "
                   "group them with CreateBundle");
    }
    const layout::Blob& blob = found->second;
    ASSIGN_OR_RETURN(FilePtr file,
                     backend_.Open(layout::kBlobs + blob.digest, blob.size));
    return std::make_shared<StoredFile>(path, blob.digest, std::move(file),
                                        log_);
  }

  absl::StatusOr<std::vector<std::string>> List(const std::string& path,
                                                const Context&) const override {
    std::vector<std::string> paths;
    for (const auto& file : contents_->files) {
      if (ParentPath(file.first) == path) paths.push_back(file.first);
    }
    return paths;
  }

  absl::StatusOr<std::vector<std::string>> ListFolders(
      const std::string& path, const Context&) const override {
    std::vector<absl::string_view> paths;
    for (const auto& file : contents_->files) paths.push_back(file.first);
    return FoldersAmong(paths, path);
  }

 private:
  StoreBackend& backend_;
  const std::shared_ptr<const layout::Contents> contents_;
  const std::shared_ptr<ReadLog> log_;
};

}  // namespace

void ReadLog::Add(const std::string& digest) {
  const absl::MutexLock lock(&mutex_);
  digests_.insert(digest);
}

absl::flat_hash_set<std::string> ReadLog::Take() {
  const absl::MutexLock lock(&mutex_);
  return std::exchange(digests_, {});
}

FolderPtr MakeStoredFolder(StoreBackend& backend,
                           std::shared_ptr<const layout::Contents> contents,
                           std::shared_ptr<ReadLog> log) {
  return std::make_shared<StoredFolder>(backend, std::move(contents),
                                        std::move(log));
}

}  // namespace loadstone
