#include "loadstone/client.h"

#include <cstdint>
#include <cstring>
#include <filesystem>
#include <functional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/client/server_process.h"
#include "tests/support/files.h"
#include "tests/support/status_matchers.h"

namespace loadstone::client {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr char kModel[] = "model.safetensors";
constexpr size_t kBigBytes = 64 << 20;

absl::string_view Bytes(const Tensor& tensor) {
  return {tensor.data.data(), tensor.data.size()};
}

// Options that run `action` once, as soon as some bytes have arrived.
CallOptions OnceUnderWay(std::function<void()> action) {
  return {.progress = [action](uint64_t done, uint64_t) mutable {
    if (done > 0 && action) std::exchange(action, nullptr)();
  }};
}

class ClientTest : public testing::Test {
 protected:
  ClientTest() { SaveModel("abc"); }

  static const std::string& Big() {
    static const std::string* const bytes = [] {
      auto* made = new std::string(kBigBytes, 0);
      for (uint64_t at = 0; at < kBigBytes; at += sizeof at) {
        std::memcpy(made->data() + at, &at, sizeof at);
      }
      return made;
    }();
    return *bytes;
  }

  // The tensors "big", "empty" and "small", which has three bytes.
  void SaveModel(const std::string& small) const {
    const std::string header = absl::StrFormat(
        R"({"small":{"dtype":"U8","shape":[3],"data_offsets":[0,3]},)"
        R"("empty":{"dtype":"F32","shape":[0],"data_offsets":[3,3]},)"
        R"("big":{"dtype":"U8","shape":[%d],"data_offsets":[3,%d]}})",
        kBigBytes, kBigBytes + 3);
    const uint64_t size = header.size();
    WriteFile(root_.path() / kModel,
              std::string(reinterpret_cast<const char*>(&size), sizeof size) +
                  header + small + Big());
  }

  std::vector<std::string> Sharing() const {
    return {"--share-socket", root_.path() / "share"};
  }

  TemporaryFolder root_;
};

TEST_F(ClientTest, ReadsIntoTheCallersBuffers) {
  const ServerProcess server(root_.path());
  ASSERT_OK_AND_ASSIGN(
      const Client client,
      Client::Connect(
          server.address(),
          {.connections = 3, .max_message_bytes = 100'003, .checksums = true}));
  ASSERT_OK_AND_ASSIGN(const Manifest manifest, client.GetManifest(kModel));
  std::string big(kBigBytes, '?');
  std::string tail = "??";
  uint64_t reported = 0;
  ASSERT_OK(client.Read(
      manifest,
      {{"small", absl::MakeSpan(tail), 1},
       {"empty"},
       {"big", absl::MakeSpan(big)}},
      {.progress = [&](uint64_t done, uint64_t) { reported = done; }}));
  EXPECT_TRUE(big == Big());
  EXPECT_EQ(tail, "bc");
  EXPECT_EQ(reported, kBigBytes + 2);

  EXPECT_THAT(client.Read(manifest, {{"small", absl::MakeSpan(tail)}}),
              FailsWith(reason::kRangeOutOfBounds, "has 3 bytes"));
  EXPECT_THAT(client.Read(manifest, {{"small", absl::MakeSpan(tail), 2}}),
              FailsWith(reason::kRangeOutOfBounds, "from offset 2"));
  EXPECT_THAT(client.Read(manifest, {{"smal"}}),
              FailsWith(reason::kTensorNotFound, "such as 'small'"));
  EXPECT_EQ(ErrorReason(client.GetManifest("no").status()), "MODEL_NOT_FOUND");
}

TEST_F(ClientTest, AFileListPinsOneVersionOfTheFolder) {
  WriteFile(root_.path() / "config.json", "{}");
  const ServerProcess server(root_.path());
  ASSERT_OK_AND_ASSIGN(const Client client, Client::Connect(server.address()));
  v1::View view;
  view.add_steps()->mutable_select()->add_include("small");
  ASSERT_OK_AND_ASSIGN(const FileList files, client.ListFiles(kModel, view));
  ASSERT_OK_AND_ASSIGN(const std::string config,
                       client.ReadFile(files, "config.json"));
  EXPECT_EQ(config, "{}");

  const TemporaryFolder out;
  ASSERT_OK_AND_ASSIGN(
      const WrittenFiles written,
      client.Export(kModel, view, v1::EXPORT_FORMAT_FOLDER, out.path() / "a"));
  EXPECT_THAT(written.paths, ElementsAre(out.path() / "a" / "config.json",
                                         out.path() / "a" / kModel));

  WriteFile(root_.path() / "config.json", "{ }");
  EXPECT_EQ(ErrorReason(client.ReadFile(files, kModel).status()),
            "MODEL_CHANGED");
  EXPECT_EQ(ErrorReason(client.ExportFolder(files, out.path() / "b").status()),
            "MODEL_CHANGED");
  EXPECT_FALSE(std::filesystem::exists(out.path() / "b"));
}

TEST_F(ClientTest, LoadsTheSameByEitherRoute) {
  const ServerProcess server(root_.path(), Sharing());
  ASSERT_OK_AND_ASSIGN(const Client client, Client::Connect(server.address()));
  v1::View view;
  v1::Copy& copy = *view.add_steps()->mutable_copy();
  copy.set_pattern("big");
  copy.set_replacement("tied");
  view.add_steps()->mutable_select()->add_exclude("typo");
  // Shared memory comes twice, to show that the first caller's write was its
  // own.
  for (const Route route :
       {Route::kSharedMemory, Route::kSharedMemory, Route::kStream}) {
    ASSERT_OK_AND_ASSIGN(const LoadedModel model,
                         client.Load(kModel, view, {.route = route}));
    EXPECT_EQ(model.route, route);
    EXPECT_THAT(model.warnings, ElementsAre(HasSubstr("typo")));
    ASSERT_EQ(model.tensors.size(), 4);
    EXPECT_TRUE(Bytes(model.tensors[0]) == Big());
    EXPECT_EQ(Bytes(model.tensors[1]), "");
    EXPECT_EQ(Bytes(model.tensors[2]), "abc");
    EXPECT_EQ(model.tensors[3].info.name(), "tied");
    EXPECT_EQ(model.tensors[3].data.data(), model.tensors[0].data.data());
    model.tensors[2].data[0] = 'x';
  }
  ASSERT_OK_AND_ASSIGN(const LoadedModel whole, client.Load(kModel));
  EXPECT_EQ(whole.route, Route::kSharedMemory);
  ASSERT_OK_AND_ASSIGN(const LoadedModel some,
                       client.Load(kModel, view, {.names = {"tied", "small"}}));
  ASSERT_EQ(some.tensors.size(), 2);
  EXPECT_TRUE(Bytes(some.tensors[0]) == Big());
  EXPECT_EQ(Bytes(some.tensors[1]), "abc");
}

TEST_F(ClientTest, StreamsWhenTheSocketIsOutOfReach) {
  const ServerProcess server(root_.path(), Sharing());
  std::filesystem::remove(root_.path() / "share");
  ASSERT_OK_AND_ASSIGN(const Client client, Client::Connect(server.address()));
  ASSERT_OK_AND_ASSIGN(const LoadedModel model, client.Load(kModel));
  EXPECT_EQ(model.route, Route::kStream);
  EXPECT_THAT(model.fallback_reason, HasSubstr("out of reach"));
  EXPECT_TRUE(Bytes(model.tensors[0]) == Big());
  EXPECT_THAT(client.Load(kModel, {}, {.route = Route::kSharedMemory}),
              FailsWith(reason::kSharingUnavailable, "out of reach"));
}

TEST_F(ClientTest, SharedMemoryFailsWithTheServersReason) {
  const ServerProcess server(root_.path(), Sharing());
  ASSERT_OK_AND_ASSIGN(const Client client, Client::Connect(server.address()));
  v1::View view;
  v1::Cast& cast = *view.add_steps()->mutable_cast();
  cast.set_dtype(v1::DATA_TYPE_U2);
  cast.set_any_kind(true);
  EXPECT_THAT(client.Load(kModel, view, {.route = Route::kSharedMemory}),
              FailsWith(reason::kValueOutOfRange, "cannot hold"));
}

TEST_F(ClientTest, ACopyOfAManifestOutlivesIt) {
  const ServerProcess server(root_.path());
  ASSERT_OK_AND_ASSIGN(const Client client, Client::Connect(server.address()));
  auto original =
      std::make_unique<Manifest>(client.GetManifest(kModel).value());
  ASSERT_OK(original->Find("big").status());
  const Manifest copy = *original;
  original.reset();
  ASSERT_OK_AND_ASSIGN(const v1::TensorInfo* info, copy.Find("small"));
  EXPECT_EQ(info->size_bytes(), 3);
  EXPECT_THAT(copy.Find("smell"),
              FailsWith(reason::kTensorNotFound, "such as 'small'"));
}

TEST_F(ClientTest, RefusesAModelThatDoesNotFit) {
  const ServerProcess server(root_.path());
  ASSERT_OK_AND_ASSIGN(const Client client, Client::Connect(server.address()));
  v1::View view;
  view.add_steps()->mutable_fit()->add_targets()->set_name("absent");
  EXPECT_THAT(client.Load(kModel, view),
              FailsWith(reason::kModelDoesNotFit, "absent"));
}

TEST_F(ClientTest, CarriesOnAfterARestartUnlessTheModelChanged) {
  ServerProcess server(root_.path());
  ASSERT_OK_AND_ASSIGN(const Client client, Client::Connect(server.address()));
  ASSERT_OK_AND_ASSIGN(const LoadedModel model,
                       client.Load(kModel, {}, {}, OnceUnderWay([&] {
                                     server.Kill();
                                     server.Start();
                                   })));
  EXPECT_TRUE(Bytes(model.tensors[0]) == Big());
  EXPECT_THAT(client.Load(kModel, {}, {}, OnceUnderWay([&] {
                            server.Kill();
                            SaveModel("xyz");
                            server.Start();
                          })),
              FailsWith(reason::kModelChanged, kModel));
}

TEST_F(ClientTest, CarriesOnFromAnotherReplica) {
  ServerProcess doomed(root_.path());
  const ServerProcess survivor(root_.path());
  ASSERT_OK_AND_ASSIGN(
      const Client client,
      Client::Connect(doomed.address() + "," + survivor.address()));
  ASSERT_OK_AND_ASSIGN(
      const LoadedModel model,
      client.Load(kModel, {}, {}, OnceUnderWay([&] { doomed.Kill(); })));
  EXPECT_TRUE(Bytes(model.tensors[0]) == Big());
}

TEST_F(ClientTest, StopsWhenAskedOrLate) {
  ServerProcess server(root_.path());
  ASSERT_OK_AND_ASSIGN(const Client client, Client::Connect(server.address()));
  std::stop_source stop;
  CallOptions call = OnceUnderWay([&] { stop.request_stop(); });
  call.stop = stop.get_token();
  EXPECT_THAT(client.Load(kModel, {}, {}, call),
              FailsWith(reason::kCallCancelled, ""));
  server.Kill();
  call = {.deadline = absl::Now() + absl::Milliseconds(200)};
  EXPECT_THAT(client.Load(kModel, {}, {}, call),
              FailsWith(reason::kDeadlinePassed, ""));
}

TEST_F(ClientTest, FollowsARotatingTokenFile) {
  const std::string token(32, 't');
  WriteFile(root_.path() / "tokens", "read-only " + token + "\n");
  WriteFile(root_.path() / "token", "expired\n");
  const ServerProcess server(root_.path(),
                             {"--tokens-file", root_.path() / "tokens"});
  ASSERT_OK_AND_ASSIGN(const Client client,
                       Client::Connect(server.address(),
                                       {.token_file = root_.path() / "token"}));
  EXPECT_THAT(client.GetManifest(kModel),
              FailsWith(reason::kBadCredentials, ""));
  WriteFile(root_.path() / "token", token + "\n");
  EXPECT_OK(client.GetManifest(kModel));
}

TEST(ConnectTest, RefusesBadSettings) {
  const struct {
    std::string address;
    ClientOptions options;
    std::string mentions;
  } cases[] = {
      {"", {}, "HOST:PORT"},
      {"localhost", {}, "HOST:PORT"},
      {"http://localhost:1", {}, "HOST:PORT"},
      {"localhost:1,", {}, "HOST:PORT"},
      {"localhost:70000", {}, "HOST:PORT"},
      {"localhost:1", {.connections = -1}, "connections"},
      {"localhost:1", {.token = "two\nlines"}, "one word"},
      {"localhost:1", {.token = "a", .token_file = "b"}, "not both"},
      {"localhost:1", {.tls_cert_file = "a"}, "its key"},
      {"localhost:1", {.tls_ca_file = "LICENSE"}, "holds no certificate"},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(c.address + " " + c.mentions);
    EXPECT_THAT(Client::Connect(c.address, c.options).status(),
                FailsWith(reason::kInvalidConfiguration, c.mentions));
  }
}

}  // namespace
}  // namespace loadstone::client
