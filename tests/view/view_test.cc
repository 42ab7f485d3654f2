#include "core/view/view.h"

#include <optional>
#include <string>
#include <vector>

#include "tests/support/status_matchers.h"
#include "tests/view/support.h"

namespace loadstone {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pair;

// `rounds` times each of `steps`.
std::vector<std::string> Repeat(const std::vector<std::string>& steps,
                                int rounds) {
  std::vector<std::string> all;
  while (rounds-- > 0) all.insert(all.end(), steps.begin(), steps.end());
  return all;
}

TEST(ViewTest, FindsTensorsInNaturalOrder) {
  ASSERT_OK_AND_ASSIGN(const ResolvedView view,
                       Resolve("layer.10.w:3 layer.9.w s:? layer.09.w", {}));
  EXPECT_EQ(LineOf(view), "layer.09.w layer.9.w layer.10.w:3 s:?");
  EXPECT_EQ(view.total_bytes(), 20);
  EXPECT_EQ(view.Find("layer.9.w").value(), 1);
  EXPECT_THAT(view.Find("layers.10.w"),
              FailsWith(reason::kTensorNotFound, "did you mean 'layer.10.w'"));
  EXPECT_THAT(view.Find("s"), FailsWith(reason::kTensorUnsupported, "sparse"));
  EXPECT_THAT(view.CheckAllSupported(),
              FailsWith(reason::kTensorUnsupported, "Select"));
}

TEST(ViewTest, TiesOnlyTensorsWithTheVerySameElements) {
  ASSERT_OK_AND_ASSIGN(
      const ResolvedView view,
      Resolve("a:2x2 y:0 z:0",
              {"copy { pattern: '^a' replacement: 'b' }",
               "copy { pattern: '^[ab]' replacement: 't$0' }",
               "permute { pattern: '^t' }", "slice { pattern: '[yz]' }"}));
  std::vector<std::string> aliases;
  v1::TensorInfo info;
  for (size_t i = 0; i < view.tensors().size(); ++i) {
    view.Describe(i, info);
    aliases.push_back(info.alias_of());
  }
  EXPECT_THAT(aliases, ElementsAre("", "a", "", "ta", "", ""));
}

TEST(ViewTest, TracksStoredNamesAndParameterIds) {
  ASSERT_OK_AND_ASSIGN(
      const ResolvedView view,
      Resolve("a e10 e9:2",
              {"rename { pattern: 'a' replacement: 'b' }",
               "cast { dtype: DATA_TYPE_F16 }",
               "copy { pattern: 'b' replacement: 'c' }",
               "split { pattern: 'e9' replacements: ['e1', 'e2'] }",
               R"(concat { patterns: '\\d+' })"}));
  ASSERT_EQ(LineOf(view), "b:1:F16 c:1:F16 e:3:F16");
  v1::TensorInfo info;
  view.Describe(2, info);
  EXPECT_THAT(info.source_names(), ElementsAre("e9", "e10"));
  view.Describe(1, info);
  EXPECT_THAT(info.source_names(), ElementsAre("a"));
  EXPECT_EQ(view.tensors()[0].parameter_id, 1);
  EXPECT_EQ(view.tensors()[1].parameter_id, std::nullopt);
  EXPECT_EQ(view.tensors()[2].parameter_id, std::nullopt);
}

TEST(ViewTest, JoinsPartsUnderTheirPrefixes) {
  Checkpoint first = MakeCheckpoint("w");
  first.metadata = {{"rank", "0"}, {"same", "x"}};
  Checkpoint second = MakeCheckpoint("w:2");
  second.metadata = {{"rank", "1"}, {"same", "x"}};
  second.warnings = {"odd"};
  ASSERT_OK_AND_ASSIGN(const ResolvedView view,
                       ApplyView({{"0.", &first}, {"1.", &second}}, {}, {}));
  EXPECT_EQ(LineOf(view), "0.w 1.w:2");
  EXPECT_EQ(view.format(), "test");
  EXPECT_THAT(view.metadata(),
              ElementsAre(Pair("rank", "0"), Pair("same", "x")));
  EXPECT_THAT(view.warnings(),
              ElementsAre("part 2: odd", HasSubstr("differs for 'rank'")));
  ASSERT_OK_AND_ASSIGN(
      const ResolvedView repeated,
      ApplyView({{"0.", &first}, {"1.", &second}, {"2.", &second}}, {}, {}));
  EXPECT_EQ(LineOf(repeated), "0.w 1.w:2 2.w:2");
  EXPECT_EQ(repeated.warnings(), view.warnings());
  EXPECT_THAT(ApplyView({{"", &first}, {"", &second}}, {}, {}),
              FailsWith(reason::kNameCollision, "a prefix of its own"));
}

TEST(ViewTest, HoldsGrowthToTheLimits) {
  // Each gives twice the tensors, or twice the elements.
  const std::vector<std::string> more = {
      "rename { pattern: '$' replacement: '0' }",
      "copy { pattern: '0$' replacement: '1' }"};
  const std::vector<std::string> larger = {
      "copy { pattern: '$' replacement: '2' }",
      "concat { patterns: 'a2?' replacement: 'a' }"};
  const struct {
    Limit Limits::* limit;
    uint64_t value;
    std::string stored;
    std::vector<std::string> steps;
  } cases[] = {
      {&Limits::steps, 3, "a", Repeat({"renumber {}"}, 4)},
      {&Limits::steps, 1, "a", {"select { include: 'a' exclude: 'b' }"}},
      {&Limits::tensors, 1, "a b", {}},
      {&Limits::tensors, 100, "a", Repeat(more, 40)},
      {&Limits::tensors, 100, "a:0", Repeat(larger, 40)},
      {&Limits::header_bytes, 1000, "a", Repeat(more, 40)},
      {&Limits::broadcast_bytes, 1000, "a", Repeat(larger, 40)},
      {&Limits::name_bytes, 100, "a",
       Repeat({"rename { pattern: 'a' replacement: 'aa' }"}, 40)},
      {&Limits::name_bytes, 2, "a", {"select { include: 'abc' }"}},
      {&Limits::rank, 4, "a", Repeat({"reshape { shape: 1 stop_axis: 0 }"}, 4)},
      {&Limits::rank, 1, "a", {"concat { patterns: 'a' stack: true }"}},
      {&Limits::view_work, 5, "a b", Repeat({"slice {}"}, 3)},
      {&Limits::source_name_bytes, 12, "a b c", {"concat { patterns: '.' }"}},
  };
  for (const auto& c : cases) {
    Limits limits;
    (limits.*c.limit).value = c.value;
    EXPECT_THAT(Resolve(c.stored, c.steps, limits),
                FailsWith(reason::kLimitExceeded, (limits.*c.limit).name));
  }
}

TEST(ViewTest, JoiningDistinctTensorsIsNoBroadcast) {
  Limits limits;
  limits.broadcast_bytes.value = 1;
  EXPECT_OK(Resolve(
      "a:9 b:9", {"concat { patterns: '.' }", "cast { dtype: DATA_TYPE_F64 }"},
      limits));
}

TEST(ViewTest, StoredBroadcastsCannotGrowPastTheLimit) {
  Checkpoint checkpoint = MakeCheckpoint("a b");
  for (NamedTensor& named : checkpoint.tensors) {
    named.tensor = named.tensor->Strided({100}, {0}, 0).value();
  }
  Limits limits;
  limits.broadcast_bytes.value = 400;
  for (const std::string step :
       {"concat { patterns: '.' }", "cast { dtype: DATA_TYPE_F64 }"}) {
    EXPECT_THAT(ApplyView(checkpoint, MakeView({step}), Context(limits)),
                FailsWith(reason::kLimitExceeded, "max-broadcast-bytes"));
  }
}

TEST(ViewTest, StopsInsideAStepWhenCancelled) {
  std::string line;
  for (int i = 0; i < 100; ++i) absl::StrAppend(&line, " a.", i, ":1x1");
  const Checkpoint checkpoint = MakeCheckpoint(line);
  for (const std::string step :
       {"select { include: 'a' }", "rename { pattern: 'z' }", "renumber {}",
        "permute {}", "split { pattern: 'z' replacements: '' }",
        "concat { patterns: '\\\\d+' }"}) {
    int checks = 0;
    const Context context({}, [&] {
      return ++checks < 50 ? absl::OkStatus()
                           : Error(reason::kCallCancelled, "gone");
    });
    EXPECT_THAT(ApplyView(checkpoint, MakeView({step}), context),
                FailsWith(reason::kCallCancelled, "step 1"));
  }
}

}  // namespace
}  // namespace loadstone
