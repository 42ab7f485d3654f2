#include "core/store/local_backend.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/synchronization/mutex.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/io/folder.h"
#include "core/io/locked_folder.h"
#include "core/store/staged_file.h"

namespace loadstone {
namespace {

// Owns a mapping, which holds no descriptor and keeps a deleted file's bytes.
class MappedFile final : public ByteFile {
 public:
  MappedFile(std::string key, std::string path, void* address, size_t size)
      : key_(std::move(key)),
        path_(std::move(path)),
        address_(address),
        size_(size) {}
  ~MappedFile() override { munmap(address_, size_); }

  const std::string& name() const override { return key_; }
  uint64_t size() const override { return size_; }
  const std::string& identity() const override { return key_; }
  std::optional<absl::string_view> InMemory() const override {
    return absl::string_view(static_cast<const char*>(address_), size_);
  }
  // A blob is named by its digest, so whatever lies at its path is the same.
  absl::StatusOr<DiskPlace> ImmutablePlace(ByteExtent extent,
                                           const Context&) const override {
    return DiskPlace{Descriptor(open(path_.c_str(), O_RDONLY | O_CLOEXEC)),
                     extent.offset, extent.length};
  }

 private:
  absl::Status ReadChecked(absl::Span<const ReadRange> ranges,
                           const Context&) const override {
    for (const ReadRange& range : ranges) {
      InMemory()->copy(range.destination.data(), range.destination.size(),
                       range.offset);
    }
    return absl::OkStatus();
  }

  const std::string key_;
  const std::string path_;
  void* const address_;
  const size_t size_;
};

absl::Status SyncFolder(const std::string& path) {
  const Descriptor folder(
      open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder.valid() && fsync(folder.get()) == 0) return absl::OkStatus();
  return SystemError(errno, "sync a folder of the store");
}

absl::StatusOr<uint64_t> SizeOf(const Descriptor& file) {
  struct stat status = {};
  if (fstat(file.get(), &status) != 0) {
    return SystemError(errno, "examine a file of the store");
  }
  return status.st_size;
}

class LocalBackend final : public StoreBackend {
 public:
  LocalBackend(std::string folder, Descriptor lock)
      : folder_(std::move(folder)),
        staging_(PathOf("staging")),
        lock_(std::move(lock)) {}

  bool shared() const override { return false; }
  const std::string& staging_folder() const override { return staging_; }

  absl::Status Put(const std::string& key, absl::string_view bytes,
                   const Context& context) override {
    ASSIGN_OR_RETURN(const StagedFile file, CreateStagedFile(staging_));
    const absl::Cleanup remove = [&] { unlink(file.path.c_str()); };
    RETURN_IF_ERROR(file.descriptor.WriteAt(0, bytes));
    return PutFile(key, file, context);
  }

  absl::Status PutFile(const std::string& key, const StagedFile& file,
                       const Context&) override {
    if (fsync(file.descriptor.get()) != 0) {
      return SystemError(errno, "write a file to the store's disk");
    }
    RETURN_IF_ERROR(MakeFolder(ParentPath(key)));
    if (rename(file.path.c_str(), PathOf(key).c_str()) != 0) {
      return SystemError(errno, "move a file into the store");
    }
    return SyncFolder(PathOf(ParentPath(key)));
  }

  absl::Status Touch(const std::string& key, const Context&) override {
    RETURN_IF_ERROR(MakeFolder(ParentPath(key)));
    const Descriptor file(open(PathOf(key).c_str(),
                               O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
    return file.valid() ? absl::OkStatus()
                        : SystemError(errno, "make a file in the store");
  }

  absl::Status Delete(const std::string& key, const Context&) override {
    if (unlink(PathOf(key).c_str()) == 0) {
      return SyncFolder(PathOf(ParentPath(key)));
    }
    return errno == ENOENT ? absl::OkStatus()
                           : SystemError(errno, "delete a file of the store");
  }

  absl::StatusOr<std::optional<std::string>> Get(const std::string& key,
                                                 const Context&) override {
    const Descriptor file(open(PathOf(key).c_str(), O_RDONLY | O_CLOEXEC));
    if (!file.valid()) {
      if (errno == ENOENT) return std::nullopt;
      return SystemError(errno, "open a file of the store");
    }
    ASSIGN_OR_RETURN(const uint64_t size, SizeOf(file));
    std::string bytes(std::min(size, kMaxSmallObjectBytes), '\0');
    RETURN_IF_ERROR(file.ReadAt(0, absl::MakeSpan(bytes)).status());
    return bytes;
  }

  absl::StatusOr<std::optional<StoredObject>> Stat(const std::string& key,
                                                   const Context&) override {
    struct stat status = {};
    if (stat(PathOf(key).c_str(), &status) != 0) {
      if (errno == ENOENT) return std::nullopt;
      return SystemError(errno, "examine a file of the store");
    }
    return StoredObject{std::string(BaseName(key)),
                        static_cast<uint64_t>(status.st_size),
                        absl::TimeFromTimespec(status.st_mtim)};
  }

  absl::Status List(const std::string& folder, const std::string& after,
                    const Visitor& visit, const Context& context) override {
    ASSIGN_OR_RETURN(const std::vector<std::string> names,
                     NamesInFolder(PathOf(folder)));
    for (const std::string& name : names) {
      if (name <= after) continue;
      RETURN_IF_ERROR(context.Check());
      ASSIGN_OR_RETURN(const auto object, Stat(folder + name, context));
      if (object && !visit(*object)) break;
    }
    return absl::OkStatus();
  }

  absl::StatusOr<FilePtr> Open(const std::string& key, uint64_t size) override {
    const Descriptor file(open(PathOf(key).c_str(), O_RDONLY | O_CLOEXEC));
    if (!file.valid()) {
      if (errno != ENOENT) return SystemError(errno, "open a stored file");
      return Error(reason::kModelNotFound, "the store no longer has ",
                   Quote(key), "; upload the file again");
    }
    ASSIGN_OR_RETURN(const uint64_t actual, SizeOf(file));
    if (actual != size) {
      return Error(reason::kDataCorrupted, "the store's ", Quote(key), " has ",
                   actual, " bytes, not ", size, "; upload the file again");
    }
    if (size == 0) return MakeMemoryFile(key, "");
    void* address = mmap(nullptr, size, PROT_READ, MAP_SHARED, file.get(), 0);
    if (address == MAP_FAILED) return SystemError(errno, "map a stored file");
    return std::make_shared<MappedFile>(key, PathOf(key), address, size);
  }

 private:
  std::string PathOf(absl::string_view key) const {
    return JoinPath(folder_, key);
  }

  // Durably, with its parents.
  absl::Status MakeFolder(absl::string_view key) {
    const absl::MutexLock lock(&folders_mutex_);
    for (size_t end = 0; end < key.size();) {
      end = key.find('/', end + 1);
      const absl::string_view folder = key.substr(0, end);
      if (mkdir(PathOf(folder).c_str(), 0777) == 0) {
        RETURN_IF_ERROR(SyncFolder(PathOf(ParentPath(folder))));
      } else if (errno != EEXIST) {
        return SystemError(errno, "make a folder in the store");
      }
    }
    return absl::OkStatus();
  }

  const std::string folder_;
  const std::string staging_;
  const Descriptor lock_;
  // Keeps a writer from using a new folder before it is durable.
  absl::Mutex folders_mutex_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<StoreBackend>> OpenLocalBackend(
    const std::string& folder) {
  ASSIGN_OR_RETURN(Descriptor lock, LockFolder(folder, "--store"));
  // The folder may be new. Its parent need not be readable.
  SyncFolder(JoinPath(folder, "..")).IgnoreError();
  auto backend = std::make_unique<LocalBackend>(folder, std::move(lock));
  RETURN_IF_ERROR(ResetStagingFolder(backend->staging_folder()));
  return backend;
}

}  // namespace loadstone
