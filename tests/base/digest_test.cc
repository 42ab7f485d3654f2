#include "core/base/digest.h"

#include "gtest/gtest.h"

namespace loadstone {
namespace {

TEST(Sha256Test, MatchesTheStandardsExample) {
  Sha256 hash;
  hash.Update("a");
  EXPECT_NE(hash.Hex(), "");
  hash.Update("bc");
  EXPECT_EQ(hash.Hex(),
            "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST(Crc32cTest, MatchesTheCheckValueWholeOrInParts) {
  EXPECT_EQ(Crc32c("123456789"), 0xE3069283);
  EXPECT_EQ(Crc32c("6789", Crc32c("12345")), 0xE3069283);
}

}  // namespace
}  // namespace loadstone
