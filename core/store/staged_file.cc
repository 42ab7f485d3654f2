#include "core/store/staged_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <utility>
#include <vector>

#include "core/base/digest.h"
#include "core/base/status.h"
#include "core/io/folder.h"
#include "core/io/locked_folder.h"

namespace loadstone {
namespace {

constexpr char kSuffix[] = ".staged";

}  // namespace

absl::StatusOr<StagedFile> CreateStagedFile(const std::string& folder) {
  std::string path = JoinPath(folder, RandomHex(16) + kSuffix);
  Descriptor file(
      open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file.valid()) return SystemError(errno, "stage a file for the store");
  return StagedFile{std::move(path), std::move(file)};
}

absl::Status ResetStagingFolder(const std::string& folder) {
  if (mkdir(folder.c_str(), 0777) != 0 && errno != EEXIST) {
    return SystemError(errno, "make the staging folder");
  }
  ASSIGN_OR_RETURN(const std::vector<std::string> names, NamesInFolder(folder));
  for (const std::string& name : names) {
    if (name.ends_with(kSuffix)) unlink(JoinPath(folder, name).c_str());
  }
  return absl::OkStatus();
}

}  // namespace loadstone
