#include "core/formats/reader.h"

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "core/tensor/fill.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/formats/models.h"
#include "tests/support/status_matchers.h"

namespace loadstone {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;

// Counts reads, each of which would be a round trip to a remote file.
class WatchedFile final : public ByteFile {
 public:
  explicit WatchedFile(std::string bytes)
      : file_(MakeMemoryFile("watched", std::move(bytes))) {}

  const std::string& name() const override { return file_->name(); }
  uint64_t size() const override { return file_->size(); }
  const std::string& identity() const override { return file_->identity(); }
  int reads() const { return reads_; }

 private:
  absl::Status ReadChecked(absl::Span<const ReadRange> ranges,
                           const Context& context) const override {
    if (!ranges.empty()) ++reads_;
    return file_->Read(ranges, context);
  }

  const FilePtr file_;
  mutable int reads_ = 0;
};

const LazyTensor& TensorNamed(const Checkpoint& checkpoint,
                              const std::string& name) {
  for (const NamedTensor& named : checkpoint.tensors) {
    if (named.name == name) return named.tensor.value();
  }
  ADD_FAILURE() << "no tensor " << name;
  return checkpoint.tensors.at(0).tensor.value();
}

TEST(ReaderTest, ReadsWhatThePythonLibrariesRead) {
  const FolderPtr folder = FixtureFolder();
  ASSERT_GT(Fixtures().size(), 25);
  for (const auto& [path, fixture] : Fixtures()) {
    SCOPED_TRACE(path);
    ASSERT_OK_AND_ASSIGN(const Checkpoint checkpoint, ReadPath(*folder, path));
    ASSERT_OK_AND_ASSIGN(const Summary summary, Summarize(checkpoint));
    EXPECT_EQ(checkpoint.format, fixture.format);
    EXPECT_EQ(summary, fixture.tensors);
  }
}

TEST(ReaderTest, TiedTensorsAreEqualInEveryContainer) {
  for (const char* path :
       {"views.pt", "views_deflated.pt", "views_legacy.pt"}) {
    SCOPED_TRACE(path);
    ASSERT_OK_AND_ASSIGN(const Checkpoint checkpoint,
                         ReadBytes(FixtureBytes(path)));
    EXPECT_TRUE(TensorNamed(checkpoint, "base") ==
                TensorNamed(checkpoint, "tied"));
    EXPECT_FALSE(TensorNamed(checkpoint, "base") ==
                 TensorNamed(checkpoint, "transposed"));
  }
}

TEST(ReaderTest, StoredEntriesAreLentInPlace) {
  ASSERT_OK_AND_ASSIGN(const Checkpoint checkpoint,
                       ReadBytes(FixtureBytes("views.pt")));
  const LazyTensor& base = TensorNamed(checkpoint, "base");
  ASSERT_OK_AND_ASSIGN(const std::string bytes, FillString(base, Context()));
  EXPECT_EQ(Borrow(base), bytes);
}

TEST(ReaderTest, ListingTakesFewReadsWhateverTheCountOfTensors) {
  for (const char* path :
       {"dtypes.pt", "dtypes.safetensors", "views_deflated.pt",
        "views_legacy.pt", "burn.bpk"}) {
    const auto file = std::make_shared<WatchedFile>(FixtureBytes(path));
    ASSERT_OK(ReadCheckpoint(*FolderOf({}), {path, file}, {}, Context()));
    EXPECT_LE(file->reads(), 10) << path;
  }
}

TEST(ReaderTest, InflatesAnEntryOnceAndOnlyWhenRead) {
  const auto file =
      std::make_shared<WatchedFile>(FixtureBytes("views_deflated.pt"));
  const ReadOptions options = TestOptions();
  ASSERT_OK_AND_ASSIGN(
      Checkpoint checkpoint,
      ReadCheckpoint(*FolderOf({}), {"a", file}, options, Context()));
  EXPECT_EQ(options.spill_area->used_bytes(), 0);
  ASSERT_OK(FillString(TensorNamed(checkpoint, "base"), Context()));
  const int reads = file->reads();
  ASSERT_OK(FillString(TensorNamed(checkpoint, "block"), Context()));
  EXPECT_EQ(file->reads(), reads);
  EXPECT_EQ(options.spill_area->used_bytes(), 4 * 6 * sizeof(float));
  checkpoint = {};
  EXPECT_EQ(options.spill_area->used_bytes(), 0);
}

TEST(ReaderTest, SaysWhichTensorsItDoesNotList) {
  const struct {
    const char* path;
    std::string holders;
  } cases[] = {
      {"module.pt", "see 'ema.0.plain', 'ema.0.scratch';"},
      {"scripted.pt", "see 'plain';"},
  };
  for (const auto& c : cases) {
    ASSERT_OK_AND_ASSIGN(const Checkpoint checkpoint,
                         ReadBytes(FixtureBytes(c.path)));
    EXPECT_THAT(checkpoint.warnings, ElementsAre(HasSubstr(c.holders)));
  }
  ASSERT_OK_AND_ASSIGN(const Checkpoint training,
                       ReadBytes(FixtureBytes("training.pt")));
  EXPECT_THAT(training.warnings,
              ElementsAre(HasSubstr("see 'args.mean';"),
                          HasSubstr("see 'numpy.grid', 'numpy.large';")));
  for (const char* path :
       {"protocol_2.pt", "unsupported.pt", "torch_0_1.pth", "torch_0_3.pth"}) {
    ASSERT_OK_AND_ASSIGN(const Checkpoint checkpoint,
                         ReadBytes(FixtureBytes(path)));
    EXPECT_THAT(checkpoint.warnings, IsEmpty()) << path;
  }
}

TEST(ReaderTest, SelectsByTopLevelKey) {
  const struct {
    const char* path;
    const char* key;
    // From each name to its stored name.
    std::map<std::string, std::string> names;
  } cases[] = {
      {"training.pt",
       "model",
       {{"weight", "model.weight"}, {"bias", "model.bias"}}},
      {"training.pt",
       "optimizer.state.1",
       {{"momentum_buffer", "optimizer.state.1.momentum_buffer"}}},
      {"training.pt", "model.bias", {{"tensor", "model.bias"}}},
      {"training.pt", "args", {{"mean", "args.mean"}}},
      {"module.pt", "ema.0.layers.0", {{"weight", "ema.0.layers.0.weight"}}},
      {"module.pt", "ema.0.plain", {{"tensor", "ema.0.plain"}}},
      {"sharded_pytorch/pytorch_model-00001-of-00002.bin",
       "layers",
       {{"1.w", "layers.1.w"}, {"1.b", "layers.1.b"}}},
      {"sharded_pytorch",
       "layers.2",
       {{"w", "layers.2.w"}, {"b", "layers.2.b"}}},
      {"sharded", "layers.1.w", {{"tensor", "layers.1.w"}}},
  };
  const FolderPtr folder = FixtureFolder();
  for (const auto& c : cases) {
    SCOPED_TRACE(c.key);
    ASSERT_OK_AND_ASSIGN(const Checkpoint checkpoint,
                         ReadPath(*folder, c.path, TestOptions(c.key)));
    std::map<std::string, std::string> names;
    for (const NamedTensor& named : checkpoint.tensors) {
      ASSERT_THAT(named.source_names, SizeIs(1));
      names[named.name] = named.source_names[0];
    }
    EXPECT_EQ(names, c.names);
  }
}

TEST(ReaderTest, AMissingKeyListsThoseThatThereAre) {
  const struct {
    const char* path;
    const char* key;
    const char* mentions;
  } cases[] = {
      {"training.pt", "state_dict",
       "'args', 'epoch', 'model', 'numpy', 'optimizer', 'paths'"},
      {"training.pt", "optimizer.stat",
       "'optimizer.param_groups', 'optimizer.state'"},
      {"training.pt", "epoch", "holds the value 12"},
      {"bare_tensor.pt", "model", "nor any other"},
      {"sharded", "layer", "there are: 'layers'"},
  };
  const FolderPtr folder = FixtureFolder();
  for (const auto& c : cases) {
    EXPECT_THAT(ReadPath(*folder, c.path, TestOptions(c.key)),
                FailsWith(reason::kKeyNotFound, c.mentions));
  }
}

TEST(ReaderTest, StopsAtEachLimitAndNamesIt) {
  const struct {
    const char* path;
    Limit Limits::* limit;
    uint64_t value;
  } cases[] = {
      {"dtypes.safetensors", &Limits::header_bytes, 100},
      {"dtypes.safetensors", &Limits::tensors, 3},
      {"dtypes.safetensors", &Limits::rank, 1},
      {"dtypes.safetensors", &Limits::name_bytes, 4},
      {"dtypes.safetensors", &Limits::nesting_depth, 2},
      {"burn.bpk", &Limits::header_bytes, 100},
      {"burn.bpk", &Limits::tensors, 2},
      {"burn.bpk", &Limits::rank, 1},
      {"views.pt", &Limits::header_bytes, 100},
      {"views_legacy.pt", &Limits::header_bytes, 400},
      {"views_legacy.pt", &Limits::tensors, 3},
      {"views.pt", &Limits::pickle_work, 500},
      {"views.pt", &Limits::rank, 3},
      {"views.pt", &Limits::name_bytes, 4},
      {"views.pt", &Limits::broadcast_bytes, 70},
      {"views_deflated.pt", &Limits::inflated_bytes, 1000},
      {"training.pt", &Limits::nesting_depth, 3},
      {"torch_0_1.pth", &Limits::files, 3},
      {"sharded", &Limits::files, 1},
      {"sharded", &Limits::tensors, 3},
  };
  const FolderPtr folder = FixtureFolder();
  for (const auto& c : cases) {
    Limits limits;
    (limits.*c.limit).value = c.value;
    EXPECT_THAT(ReadPath(*folder, c.path, {}, Context(limits)),
                FailsWith(reason::kLimitExceeded, (limits.*c.limit).name))
        << c.path;
  }
}

TEST(ReaderTest, ShardsShareTheLimitOnWork) {
  const FolderPtr folder = FixtureFolder();
  Limits limits;
  limits.pickle_work.value = 0;
  while (!ReadPath(*folder, "sharded_pytorch/pytorch_model-00001-of-00002.bin",
                   {}, Context(limits))
              .ok()) {
    ASSERT_LT(limits.pickle_work.value += 50, 5000);
  }
  limits.pickle_work.value += 50;
  EXPECT_THAT(ReadPath(*folder, "sharded_pytorch", {}, Context(limits)),
              FailsWith(reason::kLimitExceeded, "max-pickle-work"));
}

TEST(ReaderTest, PassesOnACancellationAtAnyPoint) {
  const FolderPtr folder = FixtureFolder();
  for (const char* path :
       {"scripted.pt", "torch_0_1.pth", "pickle_dump_4.pkl", "burn.bpk"}) {
    for (int allowed = 0;; ++allowed) {
      int asked = 0;
      const Context context(Limits(), [&] {
        return asked++ < allowed ? absl::OkStatus()
                                 : Error(reason::kCallCancelled, "gone");
      });
      const absl::StatusOr<Checkpoint> result =
          ReadPath(*folder, path, {}, context);
      if (asked <= allowed) break;
      ASSERT_THAT(result, FailsWith(reason::kCallCancelled, "gone")) << path;
    }
  }
}

TEST(ChooseEntryTest, PicksTheConventionalOrTheOnlyModel) {
  const struct {
    std::vector<std::string> names;
    std::string chosen;
  } cases[] = {
      {{"config.json", "model.onnx", "model.safetensors", "pytorch_model.bin"},
       "model.safetensors"},
      {{"model.safetensors.index.json", "pytorch_model.bin"},
       "model.safetensors.index.json"},
      {{"._best.PT", "best.PT", "README.md", "training_args.bin",
        "optimizer.pt"},
       "best.PT"},
      {{"weights.index.json", "shard.safetensors"}, "weights.index.json"},
      {{"model-00001-of-00001.safetensors"},
       "model-00001-of-00001.safetensors"},
      {{"no_extension"}, "no_extension"},
  };
  for (const auto& c : cases) {
    std::map<std::string, std::string> files;
    for (const std::string& name : c.names) {
      files["m/" + name] = R"({"weight_map": {"w": "./shard.safetensors"}})";
    }
    ASSERT_OK_AND_ASSIGN(const ModelEntry entry,
                         ChooseEntry(*FolderOf(files), "m", Context()));
    EXPECT_EQ(entry.path, "m/" + c.chosen);
    EXPECT_EQ(entry.file->name(), entry.path);
  }
}

TEST(ChooseEntryTest, NeverGuesses) {
  const auto choose = [](const std::map<std::string, std::string>& files) {
    return ChooseEntry(*FolderOf(files), "m", Context());
  };
  EXPECT_THAT(choose({{"m/a.pt", ""}, {"m/b.safetensors", ""}}),
              FailsWith(reason::kModelAmbiguous, "'a.pt', 'b.safetensors'"));
  EXPECT_THAT(choose({{"m/model-00001-of-00002.safetensors", ""}}),
              FailsWith(reason::kModelAmbiguous, "no *.index.json"));
  EXPECT_THAT(choose({{"m/config.json", ""}, {"m/vocab.txt", ""}}),
              FailsWith(reason::kModelNotFound, "'config.json', 'vocab.txt'"));
  EXPECT_THAT(choose({{"other.pt", ""}}),
              FailsWith(reason::kModelNotFound, "'m'"));
}

// Shard "one" holds layers.1.w and layers.1.b, and "two" holds those of
// layers.2.
absl::StatusOr<Checkpoint> ReadIndex(const std::string& index) {
  const std::string one =
      FixtureBytes("sharded/model-00001-of-00002.safetensors");
  const std::string two =
      FixtureBytes("sharded/model-00002-of-00002.safetensors");
  return ReadPath(*FolderOf({{"m/index", index},
                             {"m/one", one},
                             {"m/copy", one},
                             {"m/sub/two", two},
                             {"m/page", "<html>"},
                             {"outside", one}}),
                  "m/index");
}

TEST(ShardIndexTest, ReadsIndexesAsPeopleSaveThem) {
  ASSERT_OK_AND_ASSIGN(
      const Checkpoint checkpoint,
      ReadIndex(
          "\xEF\xBB\xBF\r\n{\"weight_map\": {\r\n"
          R"("layers.1.w": "./one", "layers.1.b": "one", "layers.1.b": "one",)"
          R"("layers.2.w": "sub\\two", "layers.2.b": "sub//two"},)"
          "\"metadata\": {\"total_size\": 1, \"step\": 5}}\r\n\r\n"));
  ASSERT_OK_AND_ASSIGN(const Summary summary, Summarize(checkpoint));
  EXPECT_EQ(summary,
            Fixtures().at("sharded/model.safetensors.index.json").tensors);
  EXPECT_THAT(checkpoint.metadata, ElementsAre(std::pair("step", "5")));
  EXPECT_THAT(checkpoint.warnings, IsEmpty());
}

TEST(ShardIndexTest, WarnsWhereShardsHoldMoreThanTheIndexSays) {
  ASSERT_OK_AND_ASSIGN(
      const Checkpoint checkpoint,
      ReadIndex(
          R"({"weight_map": {"layers.1.w": "one", "layers.1.b": "copy", "layers.2.w": "sub/two"}})"));
  EXPECT_THAT(checkpoint.tensors, SizeIs(4));
  EXPECT_THAT(checkpoint.warnings,
              ElementsAre(AllOf(HasSubstr("omits"), HasSubstr("'layers.2.b'")),
                          HasSubstr("several shards")));
}

TEST(ShardIndexTest, RefusesBadIndexes) {
  const struct {
    std::string weight_map;
    Reason reason;
    const char* mentions;
  } cases[] = {
      {R"({"a": "gone", "b": "lost"})", reason::kFileMissing,
       "'gone', 'lost' are missing"},
      {R"({"layers.1.w": "../outside"})", reason::kInvalidPath, "'../outside'"},
      {R"({"layers.1.w": "..\\outside"})", reason::kInvalidPath, "outside"},
      {R"({"layers.1.w": "/outside"})", reason::kInvalidPath, "absolute"},
      {R"({"layers.2.w": "one"})", reason::kFileMalformed, "'layers.2.w'"},
      {R"({"layers.1.w": "sub/two", "layers.1.b": "one"})",
       reason::kFileMalformed, "'layers.1.w'"},
      {R"({"w": "one", "w": "copy"})", reason::kFileMalformed, "duplicate"},
      {R"({"w": "index"})", reason::kFileMalformed, "not a file of weights"},
      {R"({"w": "page"})", reason::kNotAModel,
       "shard 'page': the file is an HTML"},
      {R"({"w": 1})", reason::kFileMalformed, "no string"},
      {R"({})", reason::kFileMalformed, "empty"},
      {R"([])", reason::kNotAModel, "weight_map"},
      {R"({"w": "one",})", reason::kFileMalformed, "not valid JSON"},
  };
  for (const auto& c : cases) {
    EXPECT_THAT(ReadIndex(R"({"weight_map": )" + c.weight_map + "}"),
                FailsWith(c.reason, c.mentions))
        << c.weight_map;
  }
  EXPECT_THAT(ReadIndex(R"({"weight_map": {"w": "on)"),
              FailsWith(reason::kFileTruncated, "index"));
}

}  // namespace
}  // namespace loadstone
