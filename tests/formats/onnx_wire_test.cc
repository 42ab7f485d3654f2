// Our reader and writer of the wire format, against protobuf's own.

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/formats/onnx/wire/wire_reader.h"
#include "core/formats/onnx/wire/wire_writer.h"
#include "google/protobuf/descriptor.pb.h"
#include "google/protobuf/unknown_field_set.h"
#include "tests/support/status_matchers.h"
#include "tests/tensor/recording_file.h"

namespace loadstone::onnx {
namespace {

using google::protobuf::UnknownFieldSet;
using namespace std::string_literals;  // NOLINT(google-build-using-namespace)

std::string Serialized(const UnknownFieldSet& fields) {
  std::string bytes;
  fields.SerializeToString(&bytes);
  return bytes;
}

// Numbers on both sides of each width of a varint, and short and long strings.
std::string MixedFields(int rounds) {
  UnknownFieldSet fields;
  for (int round = 0; round < rounds; ++round) {
    const uint64_t power = uint64_t{1} << (7 * round % 70);
    fields.AddVarint(1, power);
    fields.AddVarint((1 << 29) - 1, power - 1);
    fields.AddFixed32(15, ~round);
    fields.AddFixed64(16, ~power);
    fields.AddLengthDelimited(2, std::string(round * round % 131, 'a' + round));
  }
  return Serialized(fields);
}

// Reads every field of `bytes`, and has protobuf write them again.
absl::StatusOr<std::string> Reread(const std::string& bytes,
                                   const Context& context = Context()) {
  WireReader reader(std::make_shared<RecordingFile>(bytes), context);
  UnknownFieldSet fields;
  Extent message{0, bytes.size()};
  for (Field field; reader.Next(message, field);) {
    switch (field.type) {
      case WireType::kVarint:
        fields.AddVarint(field.number, reader.Int(field));
        break;
      case WireType::kFixed32:
        fields.AddFixed32(field.number, field.value);
        break;
      case WireType::kFixed64:
        fields.AddFixed64(field.number, field.value);
        break;
      case WireType::kBytes:
        fields.AddLengthDelimited(field.number, reader.String(field));
    }
  }
  RETURN_IF_ERROR(reader.status());
  return Serialized(fields);
}

TEST(WireReaderTest, ReadsFieldsThatCrossTheEdgeOfItsBuffer) {
  for (size_t shift = 0; shift < 40; ++shift) {
    UnknownFieldSet padding;
    padding.AddLengthDelimited(3, std::string(shift, ' '));
    const std::string bytes = Serialized(padding) + MixedFields(150);
    ASSERT_OK_AND_ASSIGN(const std::string again, Reread(bytes));
    EXPECT_TRUE(again == bytes) << shift;
  }
}

TEST(WireReaderTest, CallsTruncatedJustThePrefixesThatProtobufRefuses) {
  const std::string bytes = MixedFields(11);
  for (size_t size = 0; size <= bytes.size(); ++size) {
    const std::string prefix = bytes.substr(0, size);
    if (UnknownFieldSet().ParseFromString(prefix)) {
      EXPECT_OK(Reread(prefix)) << size;
    } else {
      EXPECT_THAT(Reread(prefix), FailsWith(reason::kFileTruncated, ""))
          << size;
    }
  }
}

TEST(WireReaderTest, RefusesWhatIsNoField) {
  const struct {
    std::string name;
    std::string bytes;
    std::string mentions;
  } cases[] = {
      {"field zero", "\x08\x01\x00\x01"s, "no protobuf field at byte 2"},
      {"a group", "\x0b\x0c", "no protobuf field at byte 0"},
      {"wire type 7", "\x0f\x01", "no protobuf field"},
      {"field 2^32 + 1", "\x88\x80\x80\x80\x80\x01\x01", "no protobuf field"},
      {"endless number", "\x08" + std::string(11, '\x80'), "has no end"},
  };
  for (const auto& c : cases) {
    EXPECT_THAT(Reread(c.bytes), FailsWith(reason::kFileMalformed, c.mentions))
        << c.name;
  }
  EXPECT_THAT(Reread("\x0a" + std::string(9, '\xff') + "\x01"),
              FailsWith(reason::kFileTruncated, "18446744073709551615 bytes"));
}

TEST(WireReaderTest, KeepsAFieldWithinItsMessageAndThenStops) {
  const Context context;
  // The inner field claims three bytes, which the file has and its parent
  // lacks.
  const std::string bytes = "\x0a\x03\x0a\x03x\x10\x01\x10\x02";
  WireReader reader(MakeMemoryFile("model", bytes), context);
  Extent outer{0, bytes.size()};
  Field field;
  ASSERT_TRUE(reader.Next(outer, field));
  Extent inner = reader.Message(field);
  EXPECT_FALSE(reader.Next(inner, field));
  EXPECT_FALSE(reader.Next(outer, field));
  EXPECT_THAT(reader.status(),
              FailsWith(reason::kFileMalformed, "message that holds them"));
}

TEST(WireReaderTest, RefusesAFieldOfAnotherType) {
  const Context context;
  WireReader reader(MakeMemoryFile("model", "\x08\x05"), context);
  Extent message{0, 2};
  Field field;
  ASSERT_TRUE(reader.Next(message, field));
  EXPECT_EQ(reader.String(field), "");
  EXPECT_THAT(reader.status(), FailsWith(reason::kFileMalformed, "field 1"));
}

TEST(WireReaderTest, JoinsPackedAndSingleElements) {
  // Field 1 of this message is a packed list of int32.
  google::protobuf::SourceCodeInfo::Location packed;
  for (const int element : {0, 300, -1}) packed.add_path(element);
  UnknownFieldSet single;
  single.AddVarint(1, 7);
  const std::string bytes = packed.SerializeAsString() + Serialized(single);

  const Context context;
  WireReader reader(MakeMemoryFile("model", bytes), context);
  std::vector<int64_t> elements;
  Extent message{0, bytes.size()};
  for (Field field; reader.Next(message, field);) {
    reader.Elements(field, WireType::kVarint,
                    [&](uint64_t element) { elements.push_back(element); });
  }
  EXPECT_OK(reader.status());
  EXPECT_THAT(elements, testing::ElementsAre(0, 300, -1, 7));
}

TEST(WireReaderTest, NeitherReadsNorChargesWhatIsSkipped) {
  UnknownFieldSet weights;
  for (int i = 0; i < 4; ++i) {
    weights.AddLengthDelimited(9, std::string(kMiB, 'w'));
  }
  const std::string bytes = Serialized(weights);
  Limits limits;
  limits.header_bytes.value = 100;
  const Context context(limits);
  const auto file = std::make_shared<RecordingFile>(bytes);
  WireReader reader(file, context);
  Extent message{0, bytes.size()};
  int count = 0;
  for (Field field; reader.Next(message, field);) ++count;
  EXPECT_OK(reader.status());
  EXPECT_EQ(count, 4);
  EXPECT_LT(file->bytes_read(), 64 * kKiB);

  EXPECT_THAT(Reread(bytes, context),
              FailsWith(reason::kLimitExceeded, "max-header-bytes"));
}

TEST(WireWriterTest, WritesNestedTensorsWhereProtobufWouldPutTheirBytes) {
  const std::string data(200, 'd');
  const LazyTensor tensor =
      LazyTensor::FromBytes(data, DATA_TYPE_U8, {200}).value();
  Message inner;
  inner.AddInt(1, -1).AddTensor(9, "w", tensor).AddFloat(2, 1.0F);
  Message outer;
  outer.AddTensor(3, "v", tensor).AddMessage(7, inner).AddString(16, "end");

  UnknownFieldSet inner_fields;
  inner_fields.AddVarint(1, UINT64_MAX);
  inner_fields.AddLengthDelimited(9, data);
  inner_fields.AddFixed32(2, 0x3f800000);
  UnknownFieldSet outer_fields;
  outer_fields.AddLengthDelimited(3, data);
  outer_fields.AddLengthDelimited(7, Serialized(inner_fields));
  outer_fields.AddLengthDelimited(16, "end");

  ASSERT_OK_AND_ASSIGN(const std::string written,
                       outer.ToFile("model.onnx").FillString({}));
  EXPECT_EQ(written, Serialized(outer_fields));
  EXPECT_EQ(outer.size(), written.size());
}

}  // namespace
}  // namespace loadstone::onnx
