#ifndef LOADSTONE_TESTS_SUPPORT_FILES_H_
#define LOADSTONE_TESTS_SUPPORT_FILES_H_

#include <filesystem>
#include <string>

#include "absl/strings/string_view.h"

namespace loadstone {

// Both fail the test if they cannot do their work. Tests run in the project's
// root. WriteFile() makes the folders that it needs.
std::string ReadFile(const std::filesystem::path& path);
void WriteFile(const std::filesystem::path& path, absl::string_view bytes);

// A new folder that is removed with this object.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace loadstone

#endif  // LOADSTONE_TESTS_SUPPORT_FILES_H_
