#include "core/io/folder.h"

#include <string>

#include "tests/support/status_matchers.h"

namespace loadstone {
namespace {

TEST(NormalizePathTest, DropsEmptyAndDotSegments) {
  EXPECT_EQ(*NormalizePath("./a//b/./c..d/"), "a/b/c..d");
  EXPECT_EQ(*NormalizePath("."), "");
}

TEST(OpenSiblingTest, StaysBesideTheReferrer) {
  const FolderPtr folder =
      MakeFixedFolder({{"m/w", MakeMemoryFile("m/w", "inner")},
                       {"w", MakeMemoryFile("w", "outer")}});
  ASSERT_OK_AND_ASSIGN(const FilePtr file,
                       OpenSibling(*folder, "m/index", "./w", {}));
  EXPECT_EQ(file->name(), "m/w");
  for (const std::string& name :
       {std::string("../w"), std::string("/w"), std::string("w\0", 2)}) {
    EXPECT_THAT(OpenSibling(*folder, "m/index", name, {}),
                FailsWith(reason::kInvalidPath, "relative"));
  }
}

TEST(ByteFileTest, ChecksARangeBeforeAllocating) {
  const FilePtr file = MakeMemoryFile("f", "abcd");
  EXPECT_EQ(*file->ReadString(1, 3, {}), "bcd");
  EXPECT_THAT(file->ReadString(2, ~uint64_t{0}, {}),
              FailsWith(reason::kFileTruncated, "truncated"));
}

}  // namespace
}  // namespace loadstone
