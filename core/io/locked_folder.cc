#include "core/io/locked_folder.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <string>
#include <system_error>
#include <vector>

#include "core/base/status.h"
#include "core/base/text.h"

namespace loadstone {

absl::StatusOr<Descriptor> LockFolder(const std::string& path,
                                      absl::string_view flag) {
  const auto unusable = [&](int error_number) {
    return Error(reason::kInvalidConfiguration, "cannot use the folder ",
                 Quote(path), ": ",
                 std::generic_category().message(error_number), "; give ", flag,
                 " a folder that the server can write to");
  };
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) return unusable(error.value());
  const std::string lock_path = absl::StrCat(path, "/LOCK");
  Descriptor lock(open(lock_path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!lock.valid()) return unusable(errno);
  if (flock(lock.get(), LOCK_EX | LOCK_NB) == 0) return lock;
  if (errno != EWOULDBLOCK) return unusable(errno);
  return Error(reason::kInvalidConfiguration, "the folder ", Quote(path),
               " is in use by another server; stop that one, or give each its "
               "own ",
               flag);
}

absl::StatusOr<std::vector<std::string>> NamesInFolder(
    const std::string& path) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator it(path, error), end;
       !error && it != end; it.increment(error)) {
    names.push_back(it->path().filename());
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    return SystemError(error.value(), "list a folder");
  }
  std::sort(names.begin(), names.end());
  return names;
}

}  // namespace loadstone
