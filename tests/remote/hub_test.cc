#include <string>

#include "core/base/status.h"
#include "core/remote/hub/hub_client.h"
#include "core/remote/hub/hub_errors.h"
#include "gtest/gtest.h"

namespace loadstone {
namespace {

// Compares text only, and makes no request.
TEST(HubTest, TrustsOnlyTheEndpointAndThePublicHubWithTheToken) {
  const std::string mirror = "http://127.0.0.1:8080/hub";
  for (const char* url : {"http://127.0.0.1:8080/x", "https://huggingface.co/x",
                          "https://hf.co:443/x"}) {
    EXPECT_TRUE(IsHubOrigin(url, mirror)) << url;
  }
  for (const char* url :
       {"http://127.0.0.1:8081/x", "http://huggingface.co/x",
        "https://cdn.hf.co/x", "https://huggingface.co.example/x",
        "https://huggingface.co@example.com/x"}) {
    EXPECT_FALSE(IsHubOrigin(url, mirror)) << url;
  }
}

TEST(HubTest, TellsAMissingRevisionFromAMissingRepository) {
  for (const std::string code : {"RevisionNotFound", "RepoNotFound"}) {
    SCOPED_TRACE(code);
    const absl::Status status = Annotate(
        HubRefusal({"org/repo", "v1"}, {404, {{"x-error-code", code}}}),
        "model");
    EXPECT_TRUE(HasReason(status, reason::kModelNotFound));
    EXPECT_EQ(IsMissingRevision(status), code == "RevisionNotFound");
    EXPECT_EQ(IsAccessRefusal(status), code == "RepoNotFound");
  }
}

}  // namespace
}  // namespace loadstone
