#include "tests/support/files.h"

#include <fstream>
#include <sstream>
#include <string>

#include "core/base/digest.h"
#include "gtest/gtest.h"

namespace loadstone {

std::string ReadFile(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  EXPECT_TRUE(file.good()) << "cannot read " << path;
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return std::move(bytes).str();
}

void WriteFile(const std::filesystem::path& path, absl::string_view bytes) {
  std::filesystem::create_directories(path.parent_path());
  std::ofstream file(path, std::ios::binary);
  file.write(bytes.data(), bytes.size()).flush();
  EXPECT_TRUE(file.good()) << "cannot write " << path;
}

TemporaryFolder::TemporaryFolder()
    : path_(std::filesystem::temp_directory_path() /
            ("loadstone-" + RandomHex(8))) {
  std::filesystem::create_directory(path_);
}

TemporaryFolder::~TemporaryFolder() { std::filesystem::remove_all(path_); }

}  // namespace loadstone
