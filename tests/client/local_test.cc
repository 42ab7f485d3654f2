#include <sys/wait.h>

#include <optional>
#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "loadstone/client.h"

namespace loadstone::client {
namespace {

bool HasChildProcess() { return waitpid(-1, nullptr, WNOHANG) == 0; }

TEST(LocalTest, ServesRelativePathsUntilTheLastCopyOfTheClientGoes) {
  std::optional<Client> copy;
  {
    const absl::StatusOr<Client> client = Client::Local();
    ASSERT_TRUE(client.ok()) << client.status();
    copy = *client;
  }
  const absl::StatusOr<LoadedModel> model =
      copy->Load("tests/../examples/models/tiny.safetensors");
  ASSERT_TRUE(model.ok()) << model.status();
  EXPECT_EQ(model->tensors.size(), 4);
  EXPECT_TRUE(HasChildProcess());
  copy.reset();
  EXPECT_FALSE(HasChildProcess());
}

TEST(LocalTest, SaysWhyTheServerDidNotStart) {
  for (const std::string program : {"/no/such/server", "false"}) {
    const absl::Status status = Client::Local(program).status();
    EXPECT_EQ(ErrorReason(status), "INVALID_CONFIGURATION");
    EXPECT_THAT(std::string(status.message()), testing::HasSubstr(program));
  }
}

}  // namespace
}  // namespace loadstone::client
