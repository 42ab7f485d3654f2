#ifndef LOADSTONE_CORE_SOURCES_MODEL_RECORD_H_
#define LOADSTONE_CORE_SOURCES_MODEL_RECORD_H_

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace loadstone {

// Which keys of the disk cache belong to one version of a remote model.
struct ModelRecord {
  struct File {
    std::string key;
    // As ByteFile::identity().
    std::string identity;
    std::string etag;
    uint64_t size = 0;
    bool pinned = false;
  };

  // The commit, or the only file's ETag, or a digest of the files' ETags.
  std::string Version() const;
  bool IsPinned() const;

  // Without a revision.
  std::string model;
  // Empty for a model in a bucket.
  std::string commit;
  // As ResolvedModel::folder_id.
  std::string source;
  // By their names as models, without a revision.
  std::map<std::string, File> files;
  // The keys of the notes that it takes to open the model while the hub is
  // down.
  std::set<std::string> notes;
};

std::string SerializeRecord(const ModelRecord& record);
// Gives nothing if `bytes` are damaged.
std::optional<ModelRecord> ParseRecord(absl::string_view bytes);

// Replaces the file at once. With `durable`, it then also survives a crash.
absl::Status WriteRecordFile(const std::string& path, absl::string_view bytes,
                             bool durable);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_SOURCES_MODEL_RECORD_H_
