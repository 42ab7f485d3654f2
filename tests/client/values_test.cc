#include <cstdint>

#include "gtest/gtest.h"
#include "loadstone/client.h"
#include "tests/client/server_process.h"

namespace loadstone::client {
namespace {

class ValuesTest : public testing::Test {
 protected:
  const ServerProcess server_{"examples/models"};
  const Client client_ = Client::Connect(server_.address()).value();
};

TEST_F(ValuesTest, StatsCoverEveryTensorAndReportProgress) {
  uint64_t done_bytes = 0;
  const auto stats = client_.GetStats(
      "tiny.safetensors", {}, /*histogram_bins=*/0,
      {.progress = [&](uint64_t done, uint64_t) { done_bytes = done; }});
  ASSERT_TRUE(stats.ok()) << stats.status();
  EXPECT_EQ(stats->tensors_size(), 4);
  EXPECT_EQ(done_bytes, 23 * sizeof(float));
}

TEST_F(ValuesTest, DiffGivesTheStepsThatMakeTwoModelsAgree) {
  v1::DiffModelsRequest request;
  request.mutable_a()->set_model("tiny.safetensors");
  request.mutable_b()->set_model("tiny.onnx");
  request.mutable_b()->mutable_view()->add_steps()->mutable_renumber();
  const auto before = client_.Diff(request);
  ASSERT_TRUE(before.ok()) << before.status();
  EXPECT_FALSE(before->agree());

  *request.mutable_a()->mutable_view()->mutable_steps() = before->steps();
  const auto after = client_.Diff(request);
  ASSERT_TRUE(after.ok()) << after.status();
  EXPECT_TRUE(after->agree());
  EXPECT_EQ(after->equal_count(), 4);
}

}  // namespace
}  // namespace loadstone::client
