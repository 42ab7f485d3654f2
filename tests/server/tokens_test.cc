#include "server/access/tokens.h"

#include <atomic>
#include <filesystem>
#include <string>
#include <thread>

#include "absl/strings/string_view.h"
#include "tests/support/files.h"
#include "tests/support/status_matchers.h"

namespace loadstone {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class TokensTest : public testing::Test {
 protected:
  absl::Status Load(absl::string_view text) {
    WriteFile(path_, text);
    return tokens_.Reload();
  }

  absl::StatusOr<Caller> Read(absl::string_view token) const {
    return tokens_.Authorize(absl::StrCat("Bearer ", token), Access::kRead);
  }

  const TemporaryFolder folder_;
  const std::filesystem::path path_ = folder_.path() / "tokens";
  Tokens tokens_{path_};
};

TEST_F(TokensTest, AdmitsOnlyTheWholeTokenAsABearer) {
  ASSERT_OK(Load("read-write secret\n"));
  for (const char* header : {"Bearer secret", "bearer  secret "}) {
    EXPECT_OK(tokens_.Authorize(header, Access::kWrite)) << header;
  }
  for (const char* header :
       {"", "secret", "Bearer", "Bearer ", "Basic secret", "Bearer secre",
        "Bearer secrets", "Bearer SECRET", "Bearer read-write"}) {
    EXPECT_THAT(tokens_.Authorize(header, Access::kRead),
                FailsWith(reason::kBadCredentials, ""))
        << header;
  }
}

TEST_F(TokensTest, AReadOnlyTokenCannotWrite) {
  ASSERT_OK(Load("read-only reader\n"));
  EXPECT_OK(Read("reader"));
  EXPECT_THAT(tokens_.Authorize("Bearer reader", Access::kWrite),
              FailsWith(reason::kReadOnlyToken, "read-write"));
}

TEST_F(TokensTest, ReadsFilesAsEditorsSaveThem) {
  for (const char* text : {
           "read-only a\nread-only b",
           "read-only a\r\nread-only b\r\n",
           "read-only a\rread-only b\r",
           "\xEF\xBB\xBFread-only a\nread-only b\n",
           "# note\n\n  read-only\ta \n\t# read-only c\nread-only b\n",
           "read-only a\nread-only b\nread-only a\n",
       }) {
    SCOPED_TRACE(text);
    ASSERT_OK(Load(text));
    EXPECT_OK(Read("a"));
    EXPECT_OK(Read("b"));
    EXPECT_FALSE(Read("c").ok());
  }
}

TEST_F(TokensTest, GivesATenantItsPrefixesAndTheQuotaOfItsName) {
  ASSERT_OK(
      Load("read-only a name=team models=team,s3://bucket/in/,hf://org\n"
           "read-write b name=team models=* quota=2KiB\n"
           "read-write c name=team\n"));
  ASSERT_OK_AND_ASSIGN(const Caller limited, Read("a"));
  EXPECT_EQ(limited.owner(), "team");
  EXPECT_EQ(limited.store_quota_bytes, 2048);
  EXPECT_THAT(limited.prefixes.list(),
              ElementsAre("hf://org/", "s3://bucket/in/", "team/"));
  EXPECT_FALSE(limited.prefixes.Covers("team-b/model"));

  ASSERT_OK_AND_ASSIGN(const Caller unlimited, Read("c"));
  EXPECT_EQ(unlimited.owner(), "");
  EXPECT_EQ(unlimited.store_quota_bytes, 0);
}

TEST_F(TokensTest, AnEmptyListOfModelsCoversNothing) {
  ASSERT_OK(Load("read-write a name=team models=\n"));
  ASSERT_OK_AND_ASSIGN(const Caller caller, Read("a"));
  EXPECT_FALSE(caller.prefixes.Covers("model"));
}

TEST_F(TokensTest, ABadLineIsNamedByItsNumberAndChangesNothing) {
  ASSERT_OK(Load("read-only old\n"));
  for (const char* line : {
           "secret",
           "secret read-only",
           "read-only two secret",
           "read-only first name=secret",
           "read-only secret name=../a",
           "read-only secret name=a name=b",
           "read-only secret models=a",
           "read-only secret name=a models=../b",
           "read-only secret name=a models=b/*",
           "read-only secret name=a models=hf://org/model@main",
           "read-only secret name=a quota=1GiB",
           "read-only secret name=a models=a quota=0",
           "read-only secret name=a models=a quota=lots",
       }) {
    SCOPED_TRACE(line);
    const absl::Status status = Load(absl::StrCat("read-only first\n", line));
    EXPECT_THAT(status, FailsWith(reason::kInvalidConfiguration, "line 2"));
    EXPECT_THAT(std::string(status.message()), Not(HasSubstr("secret")));
    EXPECT_OK(Read("old"));
    EXPECT_FALSE(Read("first").ok());
  }
}

TEST_F(TokensTest, AMissingFileKeepsTheTokensAndAnEmptyOneRevokesThem) {
  ASSERT_OK(Load("read-only a\n"));
  std::filesystem::remove(path_);
  EXPECT_THAT(tokens_.Reload(),
              FailsWith(reason::kInvalidConfiguration, "cannot read"));
  EXPECT_OK(Read("a"));
  ASSERT_OK(Load(""));
  EXPECT_FALSE(Read("a").ok());
}

TEST_F(TokensTest, AKeptTokenWorksThroughoutReloads) {
  ASSERT_OK(Load("read-only kept\n"));
  std::atomic<bool> done = false;
  std::thread caller([&] {
    do {
      EXPECT_OK(Read("kept"));
    } while (!done);
  });
  for (int i = 0; i < 50; ++i) {
    EXPECT_OK(Load(absl::StrCat("read-only t", i, "\nread-only kept\n")));
  }
  done = true;
  caller.join();
}

}  // namespace
}  // namespace loadstone
