#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/support/status_matchers.h"
#include "tests/view/support.h"

// What steps do with the codes and scales of quantized weights. With no config,
// FP8 with a scale for the tensor or each row is the only kind here that can be
// decoded, and so carried along.

namespace loadstone {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr char kPerTensor[] = "a.weight:4x6:F8_E4M3 a.weight_scale:";
constexpr char kPerRow[] = "a.weight:4x6:F8_E4M3 a.weight_scale:4x1";
constexpr char kPerBlock[] = "a.weight:256x512:F8_E4M3 a.weight_scale_inv:2x4";
constexpr char kTwoLayers[] =
    "k.weight:2x6:F8_E4M3 k.weight_scale:2x1 "
    "q.weight:4x6:F8_E4M3 q.weight_scale:4x1";
constexpr char kToBf16[] = "cast { dtype: DATA_TYPE_BF16 }";

std::string Halve(const std::string& pattern, int axis) {
  return absl::StrCat("shard { pattern: '", pattern, "' axis: ", axis,
                      " count: 2 }");
}

TEST(ScalesTest, CastLeavesEverySchemeAlone) {
  for (const std::string quantized : {
           kPerTensor,
           kPerBlock,
           "a.input_scale a.weight:2x2:F8_E4M3 a.weight_scale b.k_scale",
           "a.scale a.weight:2x2:F8_E4M3",
           "a.weight_global_scale a.weight_packed:2x2:U8 a.weight_scale:2",
           "a.g_idx:8:I32 a.qweight:1x8:I32 a.qzeros:1x1:I32 a.scales:1x8:F16",
           "a.biases:2:F16 a.scales:2:F16 a.weight:2x2:U32",
           "a.SCB:2 a.weight:2x2:I8",
           "a.scale_input a.scale_weight a.weight:2x2:F8_E4M3",
           "a.W_q:2x2:U8 a.scale:2:F16 a.zero:2:F16",
           "a.weight._data:2x2:I8 a.weight._scale:2x1",
           "a.weight:4x1:F16 a.weight.absmax a.weight.quant_map:16",
           "w_quantized:2:I8 w_scale w_zero_point:2:I8",
       }) {
    SCOPED_TRACE(quantized);
    ASSERT_OK_AND_ASSIGN(const ResolvedView stored, Resolve(quantized, {}));
    ASSERT_OK_AND_ASSIGN(const ResolvedView view,
                         Resolve(quantized + " z:2:F16",
                                 {kToBf16, "cast { dtype: DATA_TYPE_I64 }"}));
    EXPECT_EQ(LineOf(view), LineOf(stored) + " z:2:BF16");
    EXPECT_THAT(view.warnings(), IsEmpty());
  }
}

TEST(ScalesTest, APlainModelsScaleIsAWeight) {
  ASSERT_OK_AND_ASSIGN(
      const ResolvedView view,
      Resolve("a.input_scale:2 a.scale:2 a.weight:2", {kToBf16}));
  EXPECT_EQ(LineOf(view),
            "a.input_scale:2:BF16 a.scale:2:BF16 a.weight:2:BF16");
}

TEST(ScalesTest, StepsThatKeepThemTogetherDoNotWarn) {
  const struct {
    std::string stored;
    std::vector<std::string> steps;
  } cases[] = {
      {kPerRow, {"select { exclude: '^a' }"}},
      {kPerRow,
       {"rename { pattern: '^a.weight$' replacement: 'b.kernel' }",
        "rename { pattern: '^a' replacement: 'b' }",
        "copy { pattern: '^b' replacement: 'c' }"}},
      {"a.weight:4x1:U8 a.weight.absmax",
       {"rename { pattern: '^a' replacement: 'b.c' }"}},
      {kPerTensor, {Halve("weight$", 0), "permute { pattern: 'weight$' }"}},
      {kPerTensor, {"reshape { pattern: 'scale' shape: [1] }"}},
      {kPerRow, {Halve("a", 0), Halve("weight$", 1), "permute {}"}},
      {kPerRow, {"split { pattern: '^a' replacements: ['b', 'c'] }"}},
      {kPerRow, {"cast { pattern: 'scale' dtype: DATA_TYPE_F64 }"}},
      {kPerRow, {Halve("weight$", 0)}},
      {kPerBlock, {Halve("a", 0), Halve("a", 1)}},
      {kTwoLayers, {"concat { patterns: ['^q', '^k'] replacement: 'qk' }"}},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(c.stored + " " + testing::PrintToString(c.steps));
    ASSERT_OK_AND_ASSIGN(const ResolvedView view, Resolve(c.stored, c.steps));
    EXPECT_THAT(view.warnings(), IsEmpty());
  }
}

TEST(ScalesTest, StepsThatPartThemWarn) {
  constexpr char kMoved[] = "were not cut, joined or rearranged";
  const struct {
    std::string stored;
    std::string step;
    std::string mentions;
  } cases[] = {
      {kPerRow, "select { exclude: 'scale' }", "'a.weight' are left without"},
      {kPerRow, "select { include: 'scale' }", "without their quantized codes"},
      {kPerRow, "rename { pattern: '^a.weight$' replacement: 'b.weight' }",
       "'b.weight' are left without"},
      {kPerRow, "copy { pattern: '^a.weight$' replacement: 'b.weight' }",
       "codes 'b.weight' are left without"},
      {kPerRow, "fit { targets { name: 'a.weight' shape: [4, 6] } }",
       "'a.weight' are left without"},
      {kPerRow, kToBf16, "'a.weight' (F8_E4M3 [4, 6]) holds quantized codes"},
      {kPerRow, "cast { dtype: DATA_TYPE_BF16 any_kind: true }",
       "step 1 (cast): the quantized codes 'a.weight' were cast"},
      {kPerRow, "cast { pattern: 'scale' dtype: DATA_TYPE_BF16 }",
       "'a.weight_scale' were rounded"},
      {"a.weight:4x6:I8 a.weight_scale:4x1", Halve("weight$", 0), kMoved},
      {kPerRow, Halve("scale", 0), kMoved},
      {kPerBlock, Halve("weight$", 1), kMoved},
      {kPerBlock, "slice { stop: 1 }", kMoved},
      {"a.weight:136x8:F8_E4M3 a.weight_scale_inv:2x1", Halve("a", 0), kMoved},
      {"a.weight:4x4:I8 a.weight_scale:4x1", "permute { pattern: 'weight$' }",
       kMoved},
      {kPerRow,
       "adapt { stored_as: CONVENTION_PYTORCH wanted_as: CONVENTION_BURN "
       "modules { kind: MODULE_KIND_LINEAR } }",
       kMoved},
      {"k.weight:2x6:I8 k.weight_scale:2x1 q.weight:4x6:I8 q.weight_scale:4x1",
       "concat { patterns: ['q.weight$', 'k.weight$'] replacement: 'qk' }",
       kMoved},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(c.stored + " " + c.step);
    ASSERT_OK_AND_ASSIGN(const ResolvedView view, Resolve(c.stored, {c.step}));
    EXPECT_THAT(view.warnings(), Contains(HasSubstr(c.mentions)));
  }
}

TEST(ScalesTest, AMisfitGivesAdviceThatKeepsTheScales) {
  ASSERT_OK_AND_ASSIGN(
      const ResolvedView misfit,
      Resolve(kPerTensor, {"fit { targets { name: 'a.weight' shape: [4, 6] "
                           "dtype: DATA_TYPE_BF16 } }"}));
  EXPECT_THAT(misfit.CheckFits(),
              FailsWith(reason::kModelDoesNotFit, "'a.weight_scale'"));
  const std::string& advice = misfit.fit_report()->mismatched(0).reason();
  EXPECT_THAT(advice, HasSubstr("quantized codes"));
  EXPECT_THAT(advice, testing::Not(HasSubstr("any_kind")));

  ASSERT_OK_AND_ASSIGN(
      const ResolvedView advised,
      Resolve(kPerTensor,
              {"fit { targets { name: 'a.weight' shape: [4, 6] dtype: "
               "DATA_TYPE_F8_E4M3 } targets { name: 'a.weight_scale' } }"}));
  EXPECT_OK(advised.CheckFits());
  EXPECT_THAT(advised.warnings(), IsEmpty());
}

TEST(ScalesTest, AnyKindCastsTheCodesButNotTheScales) {
  ASSERT_OK_AND_ASSIGN(
      const ResolvedView view,
      Resolve(kPerRow, {"cast { dtype: DATA_TYPE_BF16 any_kind: true }"}));
  EXPECT_EQ(LineOf(view), "a.weight:4x6:BF16 a.weight_scale:4x1");
  EXPECT_THAT(view.warnings(), ElementsAre(HasSubstr("not the weights")));
}

}  // namespace
}  // namespace loadstone
