// What the C++ client parses of a server's answers. The first byte of an input
// sets how the rest is sliced, and each parser then gets that rest.

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "client/cpp/errors.h"
#include "client/cpp/file_receiver.h"
#include "client/cpp/tensor_message.h"
#include "google/protobuf/stubs/logging.h"
#include "loadstone/v1/model_service.pb.h"

namespace loadstone::client {
namespace {

void Require(bool condition) {
  if (!condition) std::abort();
}

// TensorMessage stays within the bytes, and reads what protobuf reads.
void CheckTensorMessage(const std::string& bytes, size_t slice_size) {
  std::vector<grpc::Slice> slices;
  for (size_t at = 0; at <= bytes.size(); at += slice_size) {
    slices.emplace_back(bytes.substr(at, slice_size));
  }
  grpc::ByteBuffer buffer(slices.data(), slices.size());
  absl::StatusOr<TensorMessage> ours = TensorMessage::Parse(buffer);
  v1::ReadTensorsResponse theirs;
  const bool valid = theirs.ParseFromString(bytes);
  // Refusing an odd encoding is safe; reading it differently is not.
  if (!ours.ok()) {
    Require(!valid || theirs.SerializeAsString() != bytes);
    return;
  }
  Require(!valid || (ours->fingerprint() == theirs.fingerprint() &&
                     ours->chunks().size() == theirs.chunks_size()));
  for (size_t i = 0; i < ours->chunks().size(); ++i) {
    const TensorMessage::Chunk& chunk = ours->chunks()[i];
    std::string data(chunk.size, '?');
    ours->CopyData(chunk, data.data());
    Require(data == bytes.substr(chunk.position, chunk.size));
    if (!valid) continue;
    const v1::TensorChunk& expected = theirs.chunks(i);
    Require(chunk.name == expected.name() &&
            chunk.offset == expected.offset() && data == expected.data() &&
            chunk.crc32c.has_value() == expected.has_crc32c() &&
            chunk.crc32c.value_or(0) == expected.crc32c());
  }
}

struct CountingSink : FileSink {
  absl::Status Begin(const std::string& path) override {
    const std::filesystem::path whole = std::filesystem::path("/out") / path;
    Require(absl::StartsWith(whole.c_str(), "/out/") && whole.has_filename() &&
            whole.lexically_normal().native() == whole.c_str());
    return absl::OkStatus();
  }
  absl::Status Append(absl::string_view bytes) override {
    size += bytes.size();
    return absl::OkStatus();
  }

  uint64_t size = 0;
};

// No file leaves its folder, and a stream that is accepted has every byte.
void CheckFileStream(const std::string& bytes, bool listed) {
  v1::ExportModelResponse response;
  if (!response.ParseFromString(bytes)) return;
  std::vector<ExpectedFile> expected;
  if (listed) expected = {{"config.json", 2}, {"unet/weights", 4}};
  CountingSink sink;
  FileReceiver receiver(sink, /*checksums=*/false, expected);
  for (const v1::FileChunk& chunk : response.chunks()) {
    if (!receiver.Accept(chunk).ok()) return;
  }
  if (receiver.CheckComplete().ok()) {
    Require(sink.size == receiver.total_bytes());
  }
}

// Whatever a failure's details hold, it stays a failure.
void CheckStatusDetails(const std::string& bytes) {
  Require(!FromGrpc({grpc::StatusCode::NOT_FOUND, "gone", bytes}).ok());
  FromRpcStatus(bytes).IgnoreError();
}

}  // namespace
}  // namespace loadstone::client

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size == 0) return 0;
  const google::protobuf::LogSilencer no_complaints_about_utf8;
  const std::string bytes(reinterpret_cast<const char*>(data) + 1, size - 1);
  loadstone::client::CheckTensorMessage(bytes, size_t{1} + data[0]);
  loadstone::client::CheckFileStream(bytes, /*listed=*/data[0] % 2 == 1);
  loadstone::client::CheckStatusDetails(bytes);
  return 0;
}
