// ChunkWriter writes protobuf's wire format by hand, so these tests send its
// messages through gRPC and have protobuf parse them.

#include "server/grpc/chunk_writer.h"

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "core/base/digest.h"
#include "core/memory/memory_budget.h"
#include "grpcpp/generic/async_generic_service.h"
#include "grpcpp/generic/generic_stub.h"
#include "grpcpp/grpcpp.h"
#include "loadstone/v1/model_service.pb.h"
#include "server/grpc/file_stream.h"
#include "server/grpc/message_parser.h"
#include "tests/support/status_matchers.h"
#include "tests/tensor/recording_file.h"

namespace loadstone {
namespace {

using WriterScript = std::function<absl::Status(ChunkWriter&)>;

// Answers one call, within this process, by running a script on a ChunkWriter.
class ScriptedStream final : public grpc::CallbackGenericService {
 public:
  ScriptedStream(uint32_t max_message_bytes, WriterScript script)
      : max_message_bytes_(max_message_bytes), script_(std::move(script)) {}

  // The messages as the client receives them.
  std::vector<std::string> Receive() {
    grpc::ServerBuilder builder;
    builder.RegisterCallbackGenericService(this);
    const std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
    grpc::GenericStub stub(server->InProcessChannel({}));
    grpc::CompletionQueue queue;
    const auto succeeded = [&queue] {
      void* tag = nullptr;
      bool ok = false;
      return queue.Next(&tag, &ok) && ok;
    };
    grpc::ClientContext context;
    const auto stream = stub.PrepareCall(&context, "/test/Stream", &queue);
    stream->StartCall(this);
    EXPECT_TRUE(succeeded());
    std::vector<std::string> messages;
    while (true) {
      grpc::ByteBuffer message;
      stream->Read(&message, this);
      if (!succeeded()) break;
      grpc::Slice bytes;
      EXPECT_TRUE(message.DumpToSingleSlice(&bytes).ok());
      messages.emplace_back(bytes.begin(), bytes.end());
    }
    grpc::Status ignored;
    stream->Finish(&ignored, this);
    EXPECT_TRUE(succeeded());
    worker_.join();
    return messages;
  }

  // The script's result, once Receive() has returned.
  const absl::Status& status() const { return status_; }

 private:
  grpc::ServerGenericBidiReactor* CreateReactor(
      grpc::GenericCallbackServerContext* context) override {
    auto* const call =
        new Call(context, {"Test", Access::kRead, Operation::Length::kStream},
                 {.stall_timeout = absl::Minutes(5)}, parser_);
    worker_ = std::thread([this, call] {
      v1::ReadTensorsResponse first;
      first.set_fingerprint("print");
      {
        ChunkWriter writer(*call, *buffers_, bands_, max_message_bytes_,
                           /*checksums=*/true, first.SerializeAsString());
        status_ = script_(writer);
      }
      call->End(status_);
    });
    return call;
  }

  const uint32_t max_message_bytes_;
  const WriterScript script_;
  const std::shared_ptr<BufferPool> buffers_ =
      std::make_shared<BufferPool>(kMiB);
  BandPool bands_{0, 1, absl::ZeroDuration()};
  MemoryBudget memory_{MemoryBudget::Options()};
  MessageParser parser_{memory_, kMiB};
  std::thread worker_;
  absl::Status status_;
};

std::string Noise(size_t size) {
  std::minstd_rand random(size);
  std::string bytes(size, 0);
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

// The writer lends bytes that lie in memory, and fills in all others.
LazyTensor BytesAsTensor(const std::string& bytes, bool in_memory) {
  const FilePtr file = in_memory ? MakeMemoryFile("memory", bytes)
                                 : std::make_shared<RecordingFile>(bytes);
  return LazyTensor::Stored(file, 0, DATA_TYPE_U8,
                            {static_cast<int64_t>(bytes.size())})
      .value();
}

using BytesByName = std::map<std::string, std::string>;

// Sends every other tensor from memory, and checks what holds for any stream.
std::vector<std::string> SendTensors(const BytesByName& tensors,
                                     uint32_t max_message_bytes) {
  ScriptedStream stream(max_message_bytes, [&](ChunkWriter& writer) {
    bool in_memory = false;
    for (const auto& [name, bytes] : tensors) {
      const LazyTensor tensor = BytesAsTensor(bytes, in_memory);
      in_memory = !in_memory;
      v1::TensorChunk description;
      description.mutable_info()->set_size_bytes(bytes.size());
      RETURN_IF_ERROR(
          writer.Send({.name = name,
                       .description = description.SerializeAsString(),
                       .content = &tensor,
                       .length = bytes.size()}));
    }
    return writer.Finish();
  });
  std::vector<std::string> messages = stream.Receive();
  EXPECT_OK(stream.status());

  BytesByName received;
  for (const std::string& message : messages) {
    v1::ReadTensorsResponse response;
    EXPECT_TRUE(response.ParseFromString(message));
    EXPECT_EQ(response.fingerprint(), received.empty() ? "print" : "");
    for (const v1::TensorChunk& chunk : response.chunks()) {
      EXPECT_EQ(chunk.has_info(), !received.contains(chunk.name()));
      std::string& bytes = received[chunk.name()];
      EXPECT_EQ(chunk.offset(), bytes.size());
      EXPECT_EQ(chunk.crc32c(), Crc32c(chunk.data()));
      bytes += chunk.data();
    }
  }
  EXPECT_TRUE(received == tensors);
  return messages;
}

TEST(ChunkWriterTest, KeepsToTheLimitWhereverTensorsEnd) {
  for (const uint32_t limit : {200, 4096, 16384, 16500, 70000}) {
    SCOPED_TRACE(limit);
    BytesByName tensors;
    // Sizes beside those at which a length gains a byte, data gets a slice of
    // its own, or a message is full. Each comes from memory and from a file.
    for (const size_t edge : {1U, 128U, 16384U, limit - 40, limit, 3 * limit}) {
      for (const size_t size : {edge - 1, edge - 1, edge, edge, edge + 1}) {
        tensors.emplace(absl::StrCat(100 + tensors.size()), Noise(size));
      }
    }
    for (const std::string& message : SendTensors(tensors, limit)) {
      EXPECT_LE(message.size(), limit);
    }
  }
}

TEST(ChunkWriterTest, SmallTensorsShareAMessage) {
  BytesByName tensors;
  for (int i = 0; i < 500; ++i) tensors[absl::StrCat(i)] = Noise(i);
  EXPECT_EQ(SendTensors(tensors, 0).size(), 1);
}

TEST(ChunkWriterTest, NeverCutsAnElement) {
  constexpr uint64_t kWidestElementBytes = 16;
  for (const uint32_t limit : {101, 999, 20001}) {
    for (const std::string& message :
         SendTensors({{"a", Noise(7)}, {"b", Noise(3 * limit)}}, limit)) {
      v1::ReadTensorsResponse response;
      ASSERT_TRUE(response.ParseFromString(message));
      for (const v1::TensorChunk& chunk : response.chunks()) {
        EXPECT_EQ(chunk.offset() % kWidestElementBytes, 0) << limit;
      }
    }
  }
}

TEST(ChunkWriterTest, GoesOnWhenTheLimitIsSmallerThanAName) {
  const BytesByName tensors = {{std::string(5000, 'a'), Noise(40)},
                               {"b", ""},
                               {std::string(5000, 'c'), Noise(1)}};
  EXPECT_LE(SendTensors(tensors, 1).size(), 10);
}

TEST(ChunkWriterTest, AFailedFillNamesItsTensorAndSendsNothingOfIt) {
  const LazyTensor too_large = LazyTensor::FromBytes("\xff", DATA_TYPE_U8, {1})
                                   ->Cast(DATA_TYPE_I8)
                                   .value();
  ScriptedStream stream(0, [&](ChunkWriter& writer) {
    return writer.Send(
        {.name = "w", .tensor_name = "w", .content = &too_large, .length = 1});
  });
  EXPECT_THAT(stream.Receive(), testing::IsEmpty());
  EXPECT_THAT(stream.status(), FailsWith(reason::kValueOutOfRange, "'w'"));
}

TEST(SendFilesTest, ResumesFromEveryOffset) {
  std::vector<OutputFile> files = {OutputFile("skipped"), OutputFile("resumed"),
                                   OutputFile("empty")};
  files[0].AppendBytes("old");
  files[1].AppendBytes("abc");
  files[1].AppendTensor("w", BytesAsTensor("de", /*in_memory=*/false));
  const std::string whole = "abcde";
  for (uint64_t offset = 0; offset <= whole.size() + 1; ++offset) {
    SCOPED_TRACE(offset);
    v1::FilePosition position;
    position.set_path("resumed");
    position.set_offset(offset);
    ScriptedStream stream(0, [&](ChunkWriter& writer) {
      return SendFiles(files, position, writer);
    });
    BytesByName received;
    for (const std::string& message : stream.Receive()) {
      v1::ExportModelResponse response;
      ASSERT_TRUE(response.ParseFromString(message));
      for (const v1::FileChunk& chunk : response.chunks()) {
        EXPECT_EQ(chunk.has_size_bytes(), !received.contains(chunk.path()));
        std::string& bytes = received[chunk.path()];
        EXPECT_EQ(chunk.offset(),
                  chunk.path() == "resumed" ? offset + bytes.size() : 0);
        bytes += chunk.data();
      }
    }
    if (offset > whole.size()) {
      EXPECT_THAT(stream.status(), FailsWith(reason::kRangeOutOfBounds, ""));
    } else {
      EXPECT_EQ(received, (BytesByName{{"resumed", whole.substr(offset)},
                                       {"empty", ""}}));
    }
  }
}

}  // namespace
}  // namespace loadstone
