#include <map>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "core/base/text.h"
#include "core/formats/writer.h"
#include "core/tensor/fill.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/formats/models.h"
#include "tests/support/status_matchers.h"

namespace loadstone {
namespace {

using Random = std::mt19937_64;

Limits SmallLimits() {
  Limits limits;
  limits.broadcast_bytes.value = kMiB;
  limits.inflated_bytes.value = kMiB;
  return limits;
}

// Whatever the bytes, the result is sound or the error is one for users.
void ExpectSoundResult(const std::string& bytes) {
  const Context context(SmallLimits());
  const FolderPtr folder = FolderOf({{"file", bytes}});
  const ModelEntry entry = *ChooseEntry(*folder, "file", context);
  const absl::StatusOr<Checkpoint> checkpoint =
      ReadCheckpoint(*folder, entry, TestOptions(), context);
  for (const absl::Status& status :
       {checkpoint.ok() ? Summarize(*checkpoint).status() : checkpoint.status(),
        ReadConfig(*folder, entry, {}, context).status()}) {
    if (status.ok()) continue;
    EXPECT_NE(ReasonOf(status), "") << status;
    EXPECT_NE(status.code(), absl::StatusCode::kInternal) << status;
    EXPECT_TRUE(IsValidUtf8(status.message())) << status;
  }
  if (!checkpoint.ok()) return;
  for (const NamedTensor& named : checkpoint->tensors) {
    EXPECT_TRUE(IsValidUtf8(named.name + named.unsupported_reason));
  }
}

TEST(ReaderPropertyTest, MutatedFilesAreReadOrRefused) {
  Random random(1);
  for (const auto& [path, fixture] : Fixtures()) {
    const std::string original = FixtureBytes(path);
    for (int round = 0; round < 40; ++round) {
      SCOPED_TRACE(absl::StrCat(path, ", round ", round));
      std::string bytes = original;
      for (int edits = 1 + random() % 3; edits > 0; --edits) {
        const size_t at = random() % bytes.size();
        switch (random() % 4) {
          case 0:
            bytes[at] ^= 1 << random() % 8;
            break;
          case 1:
            bytes[at] = random();
            break;
          case 2:
            bytes.replace(at, 4, "\xFF\xFF\xFF\x7F");
            break;
          default:
            bytes.replace(at, 8,
                          original.substr(random() % original.size(), 8));
        }
      }
      ExpectSoundResult(bytes);
    }
  }
}

TEST(ReaderPropertyTest, CutFilesAreCalledTruncated) {
  // Fewer bytes may not show which format was meant.
  constexpr size_t kShortest = 16;
  constexpr size_t kShortestTar = 512;
  Random random(2);
  for (const auto& [path, fixture] : Fixtures()) {
    if (absl::EndsWith(path, ".json")) continue;
    const std::string bytes = FixtureBytes(path);
    const bool is_tar = fixture.format == "pytorch-tar";
    const size_t least = is_tar ? kShortestTar : kShortest;
    // A tar archive ends in padding.
    const size_t most =
        is_tar ? bytes.find_last_not_of('\0') : bytes.size() - 1;
    for (int round = 0; round < 30; ++round) {
      const size_t size = round == 0 ? most : least + random() % (most - least);
      EXPECT_THAT(ReadBytes(bytes.substr(0, size)),
                  FailsWith(reason::kFileTruncated, "truncated"))
          << path << " cut to " << size;
    }
  }
}

Checkpoint RandomCheckpoint(Random& random) {
  constexpr DataType kTypes[] = {DATA_TYPE_BOOL, DATA_TYPE_U8,  DATA_TYPE_I16,
                                 DATA_TYPE_BF16, DATA_TYPE_F32, DATA_TYPE_U64,
                                 DATA_TYPE_F64};
  constexpr const char* kPieces[] = {"a", ".",  "\"",   "\\", "\n",
                                     "é", "😀", "\x7F", "{"};
  const auto text = [&] {
    std::string result;
    while (random() % 4 != 0) result += kPieces[random() % std::size(kPieces)];
    return result;
  };
  Checkpoint checkpoint;
  for (int count = random() % 30; count > 0; --count) {
    const DataType type = kTypes[random() % std::size(kTypes)];
    Shape shape(random() % 4);
    for (int64_t& extent : shape) extent = random() % 6;
    std::string bytes(*ByteSize(type, shape), '\0');
    for (char& byte : bytes) byte = random();
    checkpoint.tensors.push_back(
        {.name = absl::StrCat(text(), count),
         .tensor = *LazyTensor::FromBytes(bytes, type, shape)});
  }
  while (random() % 2 != 0) checkpoint.metadata[text()] = text();
  return checkpoint;
}

TEST(WriterPropertyTest, WhatIsWrittenIsReadBack) {
  Random random(3);
  for (int round = 0; round < 100; ++round) {
    SCOPED_TRACE(round);
    const Checkpoint original = RandomCheckpoint(random);
    for (const auto write : {WriteSafetensors, WriteBurnpack}) {
      ASSERT_OK_AND_ASSIGN(const OutputFile file,
                           write("a", original.tensors, original.metadata));
      ASSERT_OK_AND_ASSIGN(std::string bytes, file.FillString(Context()));
      ASSERT_OK_AND_ASSIGN(const Checkpoint copy, ReadBytes(std::move(bytes)));
      ASSERT_OK_AND_ASSIGN(const Summary summary, Summarize(copy));
      EXPECT_EQ(summary, *Summarize(original));
      EXPECT_EQ(copy.metadata, original.metadata);
    }
  }
}

}  // namespace
}  // namespace loadstone
