#include "client/cpp/tensor_message.h"

#include <random>
#include <string>
#include <vector>

#include "google/protobuf/stubs/logging.h"
#include "gtest/gtest.h"
#include "loadstone/v1/model_service.pb.h"

namespace loadstone::client {
namespace {

std::string RandomResponse(std::mt19937& random) {
  v1::ReadTensorsResponse response;
  response.set_fingerprint("abc");
  for (int i = random() % 4; i > 0; --i) {
    v1::TensorChunk& chunk = *response.add_chunks();
    chunk.set_name(std::string(random() % 3, 'n'));
    chunk.set_offset(random() % 1000);
    if (random() % 2 == 0) chunk.set_crc32c(random());
    if (random() % 2 == 0) chunk.mutable_info()->add_shape(7);
    for (int size = random() % 12; size > 0; --size) {
      chunk.mutable_data()->push_back(static_cast<char>(random()));
    }
  }
  return response.SerializeAsString();
}

grpc::ByteBuffer InRandomSlices(const std::string& bytes,
                                std::mt19937& random) {
  std::vector<grpc::Slice> slices;
  for (size_t at = 0; at < bytes.size(); at += slices.back().size()) {
    slices.emplace_back(bytes.substr(at, 1 + random() % 9));
  }
  return grpc::ByteBuffer(slices.data(), slices.size());
}

TEST(TensorMessageTest, AgreesWithProtobufOnWholeAndDamagedMessages) {
  const google::protobuf::LogSilencer no_complaints_about_utf8;
  std::mt19937 random(1);
  int damaged_but_valid = 0;
  for (int round = 0; round < 10'000; ++round) {
    SCOPED_TRACE(round);
    std::string bytes = RandomResponse(random);
    const bool damaged = round % 4 != 0;
    if (damaged) bytes[random() % bytes.size()] = static_cast<char>(random());
    grpc::ByteBuffer buffer = InRandomSlices(bytes, random);
    absl::StatusOr<TensorMessage> ours = TensorMessage::Parse(buffer);
    v1::ReadTensorsResponse theirs;
    const bool valid = theirs.ParseFromString(bytes);
    ASSERT_TRUE(ours.ok() || !valid);
    if (!ours.ok()) continue;
    damaged_but_valid += damaged && valid;
    ASSERT_TRUE(!valid || ours->chunks().size() == theirs.chunks_size());
    for (size_t i = 0; i < ours->chunks().size(); ++i) {
      const TensorMessage::Chunk& chunk = ours->chunks()[i];
      ASSERT_LE(chunk.position + chunk.size, bytes.size());
      std::string data(chunk.size, '?');
      ours->CopyData(chunk, data.data());
      if (!valid) continue;
      EXPECT_EQ(chunk.name, theirs.chunks(i).name());
      EXPECT_EQ(chunk.offset, theirs.chunks(i).offset());
      EXPECT_EQ(chunk.crc32c.value_or(0), theirs.chunks(i).crc32c());
      EXPECT_EQ(data, theirs.chunks(i).data());
    }
  }
  EXPECT_GT(damaged_but_valid, 1000);
}

}  // namespace
}  // namespace loadstone::client
