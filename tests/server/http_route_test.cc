#include <string>
#include <tuple>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "server/http/bucket_protocol.h"
#include "server/http/file_response.h"
#include "server/http/route.h"

namespace loadstone::http {
namespace {

using ::testing::FieldsAre;
using RouteKind = Route::Kind;
using RangeKind = ByteRange::Kind;

auto Routed(absl::string_view target, absl::string_view method = "GET") {
  const Route route = ParseRoute(method, target);
  return std::tuple(route.kind, route.repository, route.revision, route.path);
}

TEST(ParseRoute, TakesIdsOfOneSegmentOrTwo) {
  EXPECT_THAT(Routed("/gpt2/resolve/main/a/b.json?download=true"),
              FieldsAre(RouteKind::kFile, "gpt2", "main", "a/b.json"));
  EXPECT_THAT(Routed("/a/b/raw/refs%2Fpr%2F1/c+d%20e"),
              FieldsAre(RouteKind::kFile, "a/b", "refs/pr/1", "c+d e"));
  EXPECT_THAT(Routed("/api/models/a/b/tree/v1/c"),
              FieldsAre(RouteKind::kTree, "a/b", "v1", "c"));
  EXPECT_THAT(Routed("/api/models/a/paths-info/main", "POST"),
              FieldsAre(RouteKind::kPathsInfo, "a", "main", ""));
}

TEST(ParseRoute, TakesIdsThatAreWordsOfTheProtocol) {
  EXPECT_THAT(Routed("/a/resolve/resolve/main/raw"),
              FieldsAre(RouteKind::kFile, "a/resolve", "main", "raw"));
  EXPECT_THAT(Routed("/models/b/resolve/main/c"),
              FieldsAre(RouteKind::kFile, "models/b", "main", "c"));
  EXPECT_THAT(Routed("/api/models/a/tree"),
              FieldsAre(RouteKind::kModelInfo, "a/tree", "main", ""));
}

TEST(ParseRoute, FindsTheCommitInABucketsKey) {
  const std::string commit(40, 'f');
  EXPECT_THAT(Routed("http://host:80/models/a/b/" + commit + "/c/d"),
              FieldsAre(RouteKind::kObject, "a/b", commit, "c/d"));
  EXPECT_THAT(Routed("/models?list-type=2&prefix=a%2F" + commit + "%2Fmo"),
              FieldsAre(RouteKind::kListObjects, "a", commit, ""));
}

TEST(ParseRoute, KnowsNothingElse) {
  for (const absl::string_view target :
       {"", "*", "/", "/a/b/resolve/main", "/a/b/resolve/main/../c",
        "/a/%2e%2e/resolve/main/c", "/a%2Fb/c/resolve/main/d",
        "/hf:/a/resolve/main/c", "/api/models/a/b/commits/main",
        "/api/models/a/b/paths-info/main", "/models/a/b/main/c", "/models"}) {
    EXPECT_EQ(ParseRoute("GET", target).kind, RouteKind::kUnknown) << target;
  }
  EXPECT_EQ(ParseRoute("PUT", "/a/resolve/main/b").kind, RouteKind::kUnknown);
}

// The forms are those of RFC 9110, section 14.1.2.
TEST(ParseRange, CutsOneRangeToTheFile) {
  const auto part = [](uint64_t offset, uint64_t length) {
    return FieldsAre(RangeKind::kPart, offset, length);
  };
  EXPECT_THAT(ParseRange("bytes=0-0", 10), part(0, 1));
  EXPECT_THAT(ParseRange("Bytes=3-", 10), part(3, 7));
  EXPECT_THAT(ParseRange("bytes=-4", 10), part(6, 4));
  EXPECT_THAT(ParseRange("bytes=-40", 10), part(0, 10));
  EXPECT_THAT(ParseRange("bytes=9-18446744073709551615", 10), part(9, 1));
  EXPECT_THAT(ParseRange("bytes=9-99999999999999999999999", 10), part(9, 1));
}

TEST(ParseRange, CannotSatisfyARangeWithoutBytes) {
  for (const absl::string_view header :
       {"bytes=10-", "bytes=-0", "bytes=99999999999999999999999-"}) {
    EXPECT_EQ(ParseRange(header, 10).kind, RangeKind::kUnsatisfiable) << header;
  }
  EXPECT_EQ(ParseRange("bytes=0-0", 0).kind, RangeKind::kUnsatisfiable);
}

TEST(ParseRange, IgnoresOtherHeaders) {
  for (const absl::string_view header :
       {"", "bytes=", "bytes=-", "bytes=5-4", "bytes=0-1,3-4", "bytes=+1-2",
        "bytes=--1", "items=0-1"}) {
    EXPECT_THAT(ParseRange(header, 10), FieldsAre(RangeKind::kWhole, 0, 10))
        << header;
  }
}

TEST(AccessKeyId, KeepsTheSlashesOfAToken) {
  EXPECT_EQ(AccessKeyId("AWS4-HMAC-SHA256 Credential=a/b/20261229/eu-west-1/s3/"
                        "aws4_request, SignedHeaders=host, Signature=0"),
            "a/b");
  EXPECT_EQ(AccessKeyId("AWS4-HMAC-SHA256 Credential=a"), "");
  EXPECT_EQ(AccessKeyId("Bearer a"), std::nullopt);
}

}  // namespace
}  // namespace loadstone::http
