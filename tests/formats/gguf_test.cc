#include <fstream>
#include <iterator>
#include <map>
#include <string>
#include <utility>

#include "core/formats/common/little_endian.h"
#include "core/tensor/encoding.h"
#include "core/tensor/fill.h"
#include "gtest/gtest.h"
#include "tests/formats/models.h"
#include "tests/support/status_matchers.h"
#include "tests/tensor/dispatch_targets.h"

namespace loadstone {
namespace {

std::string GgufBytes(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

TEST(GgufTest, DecodesEveryTypeAsGgmlDoesOnEveryTarget) {
  ASSERT_OK_AND_ASSIGN(const Checkpoint checkpoint,
                       ReadBytes(GgufBytes("tests/fixtures/blocks.gguf")));
  ASSERT_EQ(checkpoint.tensors.size(), 2 * 25);
  for (size_t i = 0; i < checkpoint.tensors.size(); i += 2) {
    SCOPED_TRACE(checkpoint.tensors[i].name);
    const Encoding& encoding = *checkpoint.tensors[i].encoding;
    ASSERT_OK_AND_ASSIGN(const LazyTensor weight, encoding.decode(encoding));
    ASSERT_OK_AND_ASSIGN(const std::string expected,
                         FillString(*checkpoint.tensors[i + 1].tensor, {}));
    ForEachDispatchTarget([&] {
      // From within one block to within another, into memory at an odd address.
      for (const size_t cut : {0, 4 * 21 + 1}) {
        std::string found(1 + expected.size() - 2 * cut, '\0');
        ASSERT_OK(Fill(weight, cut, absl::MakeSpan(found).subspan(1), {}));
        EXPECT_TRUE(found.substr(1) == expected.substr(cut, found.size() - 1));
      }
    });
  }
}

TEST(GgufTest, AppliesASeparateScaleAlikeOnEveryTarget) {
  ASSERT_OK_AND_ASSIGN(const Checkpoint checkpoint,
                       ReadBytes(GgufBytes("tests/fuzz/seeds/gguf/scales")));
  Encoding encoding = *checkpoint.tensors[0].encoding;
  ASSERT_OK_AND_ASSIGN(const LazyTensor scaled, encoding.decode(encoding));
  encoding.parts.pop_back();
  ASSERT_OK_AND_ASSIGN(const LazyTensor bare, encoding.decode(encoding));
  ASSERT_OK_AND_ASSIGN(const std::string values, FillString(bare, {}));
  std::string expected;
  for (size_t at = 0; at < values.size(); at += sizeof(float))
    expected += LittleEndianBytes(LoadLittleEndian<float>(values, at) * 3);
  ForEachDispatchTarget([&] {
    ASSERT_OK_AND_ASSIGN(const std::string found, FillString(scaled, {}));
    EXPECT_TRUE(found == expected);
  });
}

TEST(GgufTest, AFileThatIsCutAnywhereIsTruncated) {
  const std::string whole = GgufBytes("tests/fuzz/seeds/gguf/values");
  ASSERT_OK(ReadBytes(whole).status());
  for (size_t size = 1; size < whole.size(); ++size) {
    EXPECT_EQ(ReasonOf(ReadBytes(whole.substr(0, size)).status()),
              "FILE_TRUNCATED")
        << size;
  }
}

class CountingFile : public ByteFile {
 public:
  explicit CountingFile(std::string bytes)
      : file_(MakeMemoryFile("m.gguf", std::move(bytes))) {}
  const std::string& name() const override { return file_->name(); }
  uint64_t size() const override { return file_->size(); }
  const std::string& identity() const override { return file_->identity(); }

  mutable int reads = 0;

 private:
  absl::Status ReadChecked(absl::Span<const ReadRange> ranges,
                           const Context& context) const override {
    ++reads;
    return file_->Read(ranges, context);
  }

  FilePtr file_;
};

TEST(GgufTest, AHeaderOfMegabytesTakesFewReads) {
  constexpr uint64_t kTokens = 50'000;
  const auto text = [](const std::string& bytes) {
    return LittleEndianBytes<uint64_t>(bytes.size()) + bytes;
  };
  std::string bytes =
      "GGUF" + LittleEndianBytes<uint32_t>(3) + LittleEndianBytes<uint64_t>(0) +
      LittleEndianBytes<uint64_t>(1) + text("tokens") +
      LittleEndianBytes<uint32_t>(9) + LittleEndianBytes<uint32_t>(8) +
      LittleEndianBytes(kTokens);
  for (uint64_t i = 0; i < kTokens; ++i) bytes += text(std::string(152, 'x'));
  const auto file = std::make_shared<CountingFile>(std::move(bytes));
  ASSERT_OK(ReadPath(*MakeFixedFolder({{"m.gguf", file}}), "m.gguf").status());
  // One tells the format, and four fetch the 8 MB.
  EXPECT_EQ(file->reads, 5);
}

}  // namespace
}  // namespace loadstone
