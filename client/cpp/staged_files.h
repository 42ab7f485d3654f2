#ifndef LOADSTONE_CLIENT_CPP_STAGED_FILES_H_
#define LOADSTONE_CLIENT_CPP_STAGED_FILES_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "client/cpp/file_receiver.h"
#include "core/io/descriptor.h"
#include "loadstone/client.h"

namespace loadstone::client {

// Where writing to `path` would land, links followed. Fails unless that is a
// regular file, or a free name in a folder that exists.
absl::StatusOr<std::filesystem::path> ResolveOutputFile(
    const std::filesystem::path& path);

// How the name of a folder of staged files starts.
inline constexpr char kStagingPrefix[] = ".loadstone-";

// Files that appear in a folder only once all of them are on disk. Until then
// they lie in a hidden folder, which the destructor removes.
class StagedFiles : public FileSink {
 public:
  // `folder` need not exist; if not, it too appears at Commit().
  static absl::StatusOr<std::unique_ptr<StagedFiles>> Create(
      const std::filesystem::path& folder);

  StagedFiles(std::filesystem::path folder, std::filesystem::path staging)
      : folder_(std::move(folder)), staging_(std::move(staging)) {}
  StagedFiles(const StagedFiles&) = delete;
  StagedFiles& operator=(const StagedFiles&) = delete;
  ~StagedFiles() override;

  // Refuses a `name` that was used before.
  absl::Status Begin(const std::string& name) override;
  absl::Status Append(absl::string_view bytes) override;
  // Replaces any files of the same names, keeping their permissions.
  absl::StatusOr<WrittenFiles> Commit();

 private:
  absl::Status EndFile();

  const std::filesystem::path folder_;
  const std::filesystem::path staging_;
  std::vector<std::string> names_;
  Descriptor file_;
  uint64_t file_bytes_ = 0;
  uint64_t total_bytes_ = 0;
};

}  // namespace loadstone::client

#endif  // LOADSTONE_CLIENT_CPP_STAGED_FILES_H_
