#include <string>

#include "core/remote/hub/hub_client.h"
#include "core/sources/allow_list.h"
#include "tests/support/status_matchers.h"

namespace loadstone {
namespace {

TEST(HubPathTest, SplitsNames) {
  const struct {
    std::string url, revision, path;
  } cases[] = {
      {"hf://o/r", "main", ""},
      {"hf://o/r/", "main", ""},
      {"hf://o/r/a b/c@1%20", "main", "a b/c@1%20"},
      {"hf://o/r@v1.0/a/./b", "v1.0", "a/b"},
      {"hf://o/r@refs/pr/7/a", "refs/pr/7", "a"},
      {"hf://o/r@me%2Ffix/a", "me/fix", "a"},
  };
  for (const auto& c : cases) {
    ASSERT_OK_AND_ASSIGN(const HubPath name, HubPath::Parse(c.url));
    EXPECT_EQ(name.repo, "o/r");
    EXPECT_EQ(name.revision, c.revision);
    EXPECT_EQ(name.path, c.path);
    EXPECT_EQ(HubPath::Parse(name.url()).value().url(), name.url());
  }
}

TEST(HubPathTest, RefusesWhatCouldReachAnotherRepository) {
  for (const char* url :
       {"hf://", "hf://r", "hf://o/", "hf://o/..", "hf://o/r/../../p/q",
        "hf://o/r@..", "hf://o/r@%2e%2e", "hf://o/r@", "hf://o/r@a%0Ab",
        "hf://o/r?x", "hf://o/r#x", "hf://u:p@host/r", "hf://o/%2e%2e"}) {
    EXPECT_THAT(HubPath::Parse(url), FailsWith(reason::kInvalidPath, ""))
        << url;
  }
}

TEST(AllowListTest, MatchesWholeSegments) {
  ASSERT_OK_AND_ASSIGN(const AllowList list,
                       AllowList::Create({"hf://org", "s3://b/models/"}));
  for (const char* url : {"hf://org/r", "s3://b/models", "s3://b/models/x"}) {
    EXPECT_OK(list.Check(url));
  }
  for (const char* url : {"hf://organ/r", "s3://org/r", "s3://b",
                          "s3://b/models2", "s3://b2/models/x"}) {
    EXPECT_THAT(list.Check(url), FailsWith(reason::kSourceNotAllowed, url));
  }
  EXPECT_OK(AllowList::Create({"hf://"}).value().Check("hf://any/r"));
  for (const char* prefix :
       {"", "org/", "hf://o/*", "hf://o/r@v1", "s3://b/.."}) {
    EXPECT_THAT(AllowList::Create({prefix}),
                FailsWith(reason::kInvalidConfiguration, "--allow"));
  }
}

}  // namespace
}  // namespace loadstone
