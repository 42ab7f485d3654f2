#include <string>
#include <vector>

#include "tests/support/status_matchers.h"
#include "tests/view/support.h"

// Names, shapes, errors and warnings. tests/e2e compares elements with NumPy.

namespace loadstone {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

struct Case {
  std::string stored;
  std::vector<std::string> steps;
  std::string wanted;
};

std::string Adapt(const std::string& from, const std::string& to,
                  const std::string& modules) {
  return absl::StrCat("adapt { stored_as: CONVENTION_", from,
                      " wanted_as: CONVENTION_", to, " ", modules, "}");
}
constexpr char kLinear[] =
    "modules { pattern: '^fc$' kind: MODULE_KIND_LINEAR }";
constexpr char kNorm[] = "modules { pattern: '^bn$' kind: MODULE_KIND_NORM }";
constexpr char kPrelu[] = "modules { pattern: '^$' kind: MODULE_KIND_PRELU }";
constexpr char kFuse[] =
    "concat { patterns: ['^q', '^k', '^v'] replacement: 'qkv' }";

void ExpectResults(const std::vector<Case>& cases) {
  for (const Case& c : cases) {
    SCOPED_TRACE(c.stored + " " + testing::PrintToString(c.steps));
    ASSERT_OK_AND_ASSIGN(const ResolvedView view, Resolve(c.stored, c.steps));
    EXPECT_EQ(LineOf(view), c.wanted);
    EXPECT_THAT(view.warnings(), IsEmpty());
  }
}

void ExpectErrors(const Reason& reason, const std::vector<Case>& cases) {
  for (const Case& c : cases) {
    EXPECT_THAT(Resolve(c.stored, c.steps), FailsWith(reason, c.wanted));
  }
}

TEST(StepsTest, RenameAsBurnsKeyRemapperDoes) {
  const std::string nest =
      R"(rename { pattern: '^encoder\\.' replacement: 'transformer.encoder.' })";
  ExpectResults({
      {"encoder.layer1.weight decoder.layer1.weight",
       {nest},
       "decoder.layer1.weight transformer.encoder.layer1.weight"},
      {"encoder.layer1.gamma",
       {nest, R"(rename { pattern: '\\.gamma$' replacement: '.weight' })"},
       "transformer.encoder.layer1.weight"},
      {"pytorch.linear.bias",
       {R"(rename { pattern: '^pytorch\\.' replacement: 'burn.' })",
        R"(rename { pattern: '\\.bias$' replacement: '.bias_param' })"},
       "burn.linear.bias_param"},
      {"test.weight", {}, "test.weight"},
      {"ab:2 ba:3",
       {"rename { pattern: '(.)(.)' replacement: '$2$1' }"},
       "ab:3 ba:2"},
  });
}

TEST(StepsTest, RenumberAsBurnDoes) {
  const std::vector<std::string> all = {"renumber {}"};
  ExpectResults({
      {"fc.0.w fc.0.b fc.2.w:2 fc.2.b fc.4.w:4 fc.4.b", all,
       "fc.0.b fc.0.w fc.1.b fc.1.w:2 fc.2.b fc.2.w:4"},
      {"fc.0.w fc.1.w fc.2.w", all, "fc.0.w fc.1.w fc.2.w"},
      {"enc.0.w enc.2.w dec.1.w dec.5.w", all,
       "dec.0.w dec.1.w enc.0.w enc.1.w"},
      {"enc.w dec.b", all, "dec.b enc.w"},
      {"", all, ""},
      {"fc.0.w fc.2.w output.w", all, "fc.0.w fc.1.w output.w"},
      {"f.l.0.c.0.w f.l.0.c.2.w f.l.2.c.0.w f.l.2.c.2.w", all,
       "f.l.0.c.0.w f.l.0.c.1.w f.l.1.c.0.w f.l.1.c.1.w"},
      {"a.0.b.0.c.0.w a.0.b.0.c.2.w a.0.b.2.c.0.w a.2.b.0.c.0.w", all,
       "a.0.b.0.c.0.w a.0.b.0.c.1.w a.0.b.1.c.0.w a.1.b.0.c.0.w"},
      {"10.5:2 9.7 9.x.4", all, "0.0 0.x.0 1.0:2"},
      {"a.007:7 a.+3:3 a.18446744073709551615:9", all, "a.0:3 a.1:7 a.2:9"},
      {"a.-1 a.1_0 a.18446744073709551616 a.٣ a.++1", all,
       "a.++1 a.-1 a.1_0 a.18446744073709551616 a.٣"},
      {"a.01.5.x a.1.7.y a.3 a.3.4", all, "a.0.0.x a.0.0.y a.1 a.1.0"},
      {"2.fc.3 2.fc.5 4.up.3",
       {R"(renumber { pattern: '^2\\.fc$' })"},
       "2.fc.0 2.fc.1 4.up.3"},
      {"2.fc.3 4.fc.3", {"renumber { pattern: '^$' }"}, "0.fc.3 1.fc.3"},
  });
}

TEST(StepsTest, GiveTheRightNamesShapesAndTypes) {
  const std::string mixed = "b:1:BOOL e:1:F8_E4M3 f i:1:I64";
  const std::string modules = absl::StrCat(kLinear, kNorm, kPrelu);
  const std::string pytorch =
      "bn.bias:2 bn.weight fc.bias fc.weight:2x3 weight";
  const std::string burn = "alpha bn.beta:2 bn.gamma fc.bias fc.weight:3x2";
  ExpectResults({
      {"a1 a2 b c", {"select { include: ['a', 'b'] exclude: '2' }"}, "a1 b"},
      {"a:2 b", {"copy { pattern: 'a' replacement: 'c' }"}, "a:2 b c:2"},
      {"a:2 b",
       {"copy { pattern: 'a' replacement: 'b' if_absent: true }"},
       "a:2 b"},
      {mixed,
       {"cast { dtype: DATA_TYPE_F16 }"},
       "b:1:BOOL e:1:F8_E4M3 f:1:F16 i:1:I64"},
      {mixed,
       {"cast { dtype: DATA_TYPE_U8 }"},
       "b:1:BOOL e:1:F8_E4M3 f i:1:U8"},
      {mixed, {"cast { dtype: DATA_TYPE_F32 any_kind: true }"}, "b e f i"},
      {"f", {"cast { dtype: DATA_TYPE_I16 }"}, "f"},
      {"a:2x3x4", {"permute {}"}, "a:2x4x3"},
      {"a:2x3x4", {"permute { axes: [-1, 0, 1] }"}, "a:4x2x3"},
      {"a:2x6x4",
       {"reshape { shape: [3, -1] start_axis: 1 stop_axis: -1 }"},
       "a:2x3x2x4"},
      {"a:2", {"reshape { shape: 1 start_axis: 1 }"}, "a:2x1"},
      {"a:0x3", {"reshape { shape: [-1, 1] start_axis: 1 }"}, "a:0x3x1"},
      {"a", {"reshape {}"}, "a:"},
      {"a:2x9", {"slice { axis: -1 start: -4 stop: -1 }"}, "a:2x3"},
      {"a:2", {"slice { stop: 0 }"}, "a:0"},
      {"k:8 q:32", {"shard { index: 3 count: 4 unit: 4 }"}, "k:4 q:8"},
      {"a:0", {"shard { count: 3 unit: 2 }"}, "a:0"},
      {"qk:6 x",
       {"split { pattern: 'qk' replacements: ['q', 'k'] }"},
       "k:3 q:3 x"},
      {"q.w:4x2 k.w:1x2 v.w:1x2 x", {kFuse}, "qkv.w:6x2 x"},
      {"e1:3 e2:3",
       {R"(concat { patterns: '\\d' axis: -1 stack: true expected_count: 2 })"},
       "e:3x2"},
      {pytorch, {Adapt("PYTORCH", "BURN", modules)}, burn},
      {burn, {Adapt("BURN", "PYTORCH", modules)}, pytorch},
      {burn, {Adapt("BURN", "BURN", modules)}, burn},
      {"fc.weight:2x3",
       {Adapt("PYTORCH", "BURN", absl::StrCat("modules {}", kLinear))},
       "fc.weight:2x3"},
      {"bn.running_mean bn.weight fc.weight:1x2",
       {Adapt("PYTORCH", "BURN", kLinear), Adapt("PYTORCH", "BURN", kNorm)},
       "bn.gamma bn.running_mean fc.weight:2x1"},
  });
}

TEST(StepsTest, KeepUnsupportedTensorsListed) {
  ExpectResults({
      {"a.2:?",
       {"renumber {}", "cast { dtype: DATA_TYPE_F16 }", "permute {}",
        "reshape {}", "slice {}", "shard { count: 2 }",
        "copy { pattern: 'a' replacement: 'b' }"},
       "a.0:? b.0:?"},
      {"qk:?", {"split { pattern: 'qk' replacements: ['q', 'k'] }"}, "k:? q:?"},
      {"q k:? v", {kFuse}, "qkv:?"},
      {"bn.weight:?", {Adapt("PYTORCH", "BURN", kNorm)}, "bn.gamma:?"},
      {"a:? b", {"select { exclude: 'a' }"}, "b"},
  });
}

TEST(StepsTest, NameTheStepTensorAndShapeThatDoNotSuit) {
  ExpectErrors(
      reason::kStepNotApplicable,
      {
          {"a:5",
           {"renumber {}", "permute {}"},
           "step 2 (permute): cannot apply to 'a' (F32 [5])"},
          {"a:5", {"permute { axes: [1, 0] }"}, "2 axes at rank 1"},
          {"a:5", {"reshape { shape: [2, -1] }"}, "the shape [2, -1]"},
          {"a:0", {"reshape { shape: [0, -1] }"}, "the shape [0, -1]"},
          {"a:5", {"reshape { shape: [4294967296, 4294967296] }"}, "overflows"},
          {"a:5", {"reshape { start_axis: 2 }"}, "no range within 1 axes"},
          {"a:5", {"slice { stop: 6 }"}, "[0, 6) is no range within 5"},
          {"a:5", {"slice { start: -9223372036854775808 }"}, "no range"},
          {"a:", {"slice {}"}, "no axis 0 at rank 0"},
          {"a:2", {"shard { count: 4 }"}, "do not divide into 4"},
          {"a:8", {"shard { count: 3 unit: 4 }"}, "2 runs of 4"},
          {"a:8", {"shard { count: 1 unit: 3 }"}, "whole runs of 3"},
          {"a:5",
           {"split { pattern: 'a' replacements: ['b', 'c'] }"},
           "'a' (F32 [5]): the 5 elements"},
          {"a:5",
           {"split { pattern: 'a' replacements: 'b' sizes: 4 }"},
           "add up to 4"},
          {"a:1:C64", {"cast { dtype: DATA_TYPE_F32 any_kind: true }"}, "C64"},
          {"q v", {kFuse}, "cannot make 'qkv': the pattern '^k'"},
          {"q k v:1:F16", {kFuse}, "'v' (F16 [1]) differ in type"},
          {"q:1x2 k:1x3 v:1x2", {kFuse}, "'k' (F32 [1, 3]) differ in shape"},
          {"q: k: v:", {kFuse}, "no axis 0 at rank 0"},
          {"ab", {"concat { patterns: ['a', 'b'] }"}, "matches both"},
          {"e1 e3",
           {R"(concat { patterns: '\\d' expected_count: 3 })"},
           "number 2: 'e1', 'e3'"},
      });
}

TEST(StepsTest, RefuseTwoTensorsWithOneName) {
  ExpectErrors(
      reason::kNameCollision,
      {
          {"l.w r.w", {"rename { pattern: '^.' }"}, "'l.w' and 'r.w'"},
          {"a:? b",
           {"rename { pattern: 'a' replacement: 'b' }"},
           "'a' and 'b'"},
          {"a.01.w a.1.w", {"renumber {}"}, "named 'a.0.w'"},
          {"a b", {"copy { pattern: 'a' replacement: 'b' }"}, "'a' and 'b'"},
          {"a b",
           {"copy { pattern: '.' replacement: 'c' if_absent: true }"},
           "named 'c'"},
          {"a:2",
           {"split { pattern: 'a' replacements: ['b', 'b'] }"},
           "two tensors named 'b'"},
          {"e1 e", {"concat { patterns: '1' }"}, "named 'e'"},
          {"bn.weight bn.gamma", {Adapt("PYTORCH", "BURN", kNorm)}, "bn.gamma"},
      });
}

TEST(StepsTest, RefuseSenselessStepsEvenWithoutTensors) {
  ExpectErrors(
      reason::kInvalidRequest,
      {
          {"", {""}, "step 1: it is empty"},
          {"", {"cast {}"}, "no numeric type"},
          {"", {"cast { dtype: 99 }"}, "`dtype` is 99"},
          {"", {"cast { dtype: DATA_TYPE_STRING }"}, "no numeric type"},
          {"", {"permute { axes: [1, -1] }"}, "each axis"},
          {"", {"reshape { shape: [-1, -1] }"}, "a single -1"},
          {"", {"shard {}"}, "below `count`"},
          {"", {"copy { replacement: 'a' }"}, "needs a pattern"},
          {"", {"split { pattern: 'a' }"}, "needs `replacements`"},
          {"",
           {"split { pattern: 'a' replacements: 'b' sizes: [1, 2] }"},
           "one size for each"},
          {"", {"split { pattern: 'a' replacements: 'b' sizes: -1 }"}, "-1"},
          {"", {"concat {}"}, "needs `patterns`"},
          {"", {"adapt { stored_as: CONVENTION_BURN }"}, "`wanted_as` is 0"},
          {"", {"adapt { stored_as: 7 wanted_as: 1 }"}, "`stored_as` is 7"},
          {"", {Adapt("BURN", "BURN", "modules { kind: 9 }")}, "`kind` is 9"},
          {"", {"fit { wanted_as: CONVENTION_BURN }"}, "`stored_as` is 0"},
          {"", {"fit { targets { name: 'a' kind: 9 } }"}, "target 'a'"},
          {"", {"fit { targets { dtype: 99 } }"}, "`dtype` is 99"},
          {"", {"fit { targets { shape: -2 } }"}, "[-2]"},
          {"", {"fit { targets {} targets {} }"}, "two targets"},
      });
}

TEST(StepsTest, WarnOfLikelyMistakes) {
  const std::string unmatched = "the pattern 'z' matched nothing";
  const Case cases[] = {
      {"a",
       {"select { include: ['a', 'z'] }"},
       "step 1 (select): " + unmatched},
      {"a", {"select { exclude: 'z' }"}, unmatched},
      {"a", {"rename { pattern: 'z' }"}, unmatched},
      {"a", {"copy { pattern: 'z' }"}, unmatched},
      {"z", {"renumber { pattern: 'z' }"}, unmatched},
      {"a", {"slice { pattern: 'z' }"}, unmatched},
      {"a", {"split { pattern: 'z' replacements: 'b' }"}, unmatched},
      {"a", {"concat { patterns: 'z' }"}, unmatched},
      {"a.z",
       {Adapt("BURN", "PYTORCH", "modules { pattern: 'z' }")},
       unmatched},
      {"a", {"rename { pattern: 'a' }"}, "'a' is left with an empty name"},
      {"a", {R"(rename { pattern: '(a)' replacement: '\\1' })"}, "write ${1}"},
      {"a", {"cast { pattern: 'a' dtype: DATA_TYPE_I8 }"}, "`any_kind`"},
      {"a:1:F8_E5M2", {"cast { dtype: DATA_TYPE_F16 }"}, "`any_kind`"},
      {"fc.weight:2x2x2",
       {Adapt("PYTORCH", "BURN", kLinear)},
       "not transposed"},
      {"fc.bias n.running_mean n.weight",
       {Adapt("PYTORCH", "BURN", kLinear)},
       "beside a running_mean: 'n.weight'"},
      {"fc.bias n.running_mean n.beta",
       {Adapt("BURN", "PYTORCH", kLinear)},
       "beside a running_mean: 'n.beta'"},
      {"a",
       {"fit { targets { name: 'a' kind: MODULE_KIND_NORM } }"},
       "kinds have no effect"},
  };
  for (const Case& c : cases) {
    ASSERT_OK_AND_ASSIGN(const ResolvedView view, Resolve(c.stored, c.steps));
    EXPECT_THAT(view.warnings(), ElementsAre(HasSubstr(c.wanted)));
  }
}

}  // namespace
}  // namespace loadstone
