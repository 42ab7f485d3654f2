#ifndef LOADSTONE_CORE_FORMATS_ARCHIVE_FOLDER_H_
#define LOADSTONE_CORE_FORMATS_ARCHIVE_FOLDER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/synchronization/mutex.h"
#include "core/formats/archive/zip_entry.h"
#include "core/formats/common/left_out.h"
#include "core/formats/reader.h"
#include "core/io/folder.h"

namespace loadstone {

// What a zip or tar archive is.
enum class ArchiveKind {
  // One checkpoint that torch wrote.
  kTorch,
  // What numpy.savez wrote.
  kNumpy,
  // Any files.
  kFolder,
};

// `head` is the file's first bytes.
// FORMAT_UNSUPPORTED: it is a known format that is not read, such as Keras's.
absl::StatusOr<ArchiveKind> ClassifyArchive(const FilePtr& file,
                                            absl::string_view head,
                                            const Context& context);

// The files in a zip archive or an uncompressed tar archive.
class ArchiveFolder final : public Folder {
 public:
  static absl::StatusOr<std::unique_ptr<ArchiveFolder>> Create(
      FilePtr archive, std::shared_ptr<SpillArea> spill_area,
      const Context& context);

  absl::StatusOr<FilePtr> Open(const std::string& path,
                               const Context& context) const override;
  absl::StatusOr<std::vector<std::string>> List(
      const std::string& path, const Context& context) const override;
  absl::StatusOr<std::vector<std::string>> ListFolders(
      const std::string& path, const Context& context) const override;

  // As ChooseEntry(), in the topmost folder that has a model.
  // FORMAT_UNSUPPORTED: there is none.
  absl::StatusOr<ModelEntry> ChooseModel(absl::string_view variant,
                                         const Context& context) const;

  // The files with the names of weights that have not been opened.
  LeftOut UnopenedWeights() const;
  // The files of weights in formats that are not read, such as HDF5 and Zarr.
  LeftOut UnreadableWeights() const;

 private:
  struct Member {
    uint64_t size = 0;
    // Of a tar archive's member.
    uint64_t offset = 0;
    std::optional<ZipEntry> zip_entry;
  };

  ArchiveFolder() = default;
  void Add(absl::string_view name, Member member);
  std::vector<std::string> TopmostModelFolders() const;

  FilePtr archive_;
  std::shared_ptr<SpillArea> spill_area_;
  std::map<std::string, Member> members_;
  mutable absl::Mutex mutex_;
  // Kept, so that a deflated file is inflated once.
  mutable std::map<std::string, FilePtr> opened_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_FORMATS_ARCHIVE_FOLDER_H_
