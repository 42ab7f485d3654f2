#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/support/status_matchers.h"
#include "tests/view/support.h"

namespace loadstone {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

std::string Target(const std::string& name,
                   const std::string& rest = "shape: 1") {
  return absl::StrCat(" targets { name: '", name, "' ", rest, "} ");
}

template <typename... Parts>
std::string ToBurn(const Parts&... parts) {
  return absl::StrCat(
      "fit { stored_as: CONVENTION_PYTORCH wanted_as: CONVENTION_BURN ",
      parts..., "}");
}

constexpr char kAnyNorm[] = "shape: -1 kind: MODULE_KIND_NORM";

TEST(FitTest, YieldsTheTargetsAdaptedAndCast) {
  ASSERT_OK_AND_ASSIGN(
      const ResolvedView view,
      Resolve(
          "fc.weight:2x3 bn.weight:4 ln.gamma:5 ln.weight s:? spare",
          {ToBurn(Target("fc.weight",
                         "shape: [3, 2] dtype: DATA_TYPE_F16 "
                         "kind: MODULE_KIND_LINEAR"),
                  Target("bn.gamma", kAnyNorm), Target("ln.gamma", kAnyNorm),
                  Target("fc.bias", "optional: true"))}));
  EXPECT_EQ(LineOf(view), "bn.gamma:4 fc.weight:3x2:F16 ln.gamma:5");
  EXPECT_OK(view.CheckFits());
  EXPECT_THAT(view.fit_report()->applied(),
              ElementsAre("fc.weight", "bn.gamma", "ln.gamma"));
  EXPECT_THAT(view.fit_report()->unused(),
              ElementsAre("ln.weight", "s", "spare"));
  EXPECT_THAT(view.fit_report()->missing(), IsEmpty());
}

TEST(FitTest, SaysWhyATensorDoesNotSuit) {
  const struct {
    std::string stored;
    std::string targets;
    std::string why;
  } cases[] = {
      {"a:2x3", Target("a", "shape: [3, 2]"), "transposed"},
      {"a:2x3", Target("a", "shape: -1 optional: true"), "shapes differ"},
      {"a", Target("a", "shape: 1 dtype: DATA_TYPE_I32"), "`any_kind`"},
      {"a:1:F8_E4M3", Target("a", "shape: 1 dtype: DATA_TYPE_F16"), "F8_E4M3"},
      {"a:?", Target("a"), "sparse"},
      {"weight", Target("gamma", kAnyNorm) + Target("weight"),
       "taken by the target 'weight'"},
      {"b.w", Target("b.Q.w") + Target("b.K.w") + "skip_enum_variants: true",
       "taken by the target 'b.Q.w'"},
  };
  for (const auto& c : cases) {
    ASSERT_OK_AND_ASSIGN(
        const ResolvedView view,
        Resolve(c.stored, {ToBurn(c.targets, " allow_partial: true")}));
    ASSERT_EQ(view.fit_report()->mismatched_size(), 1) << c.why;
    EXPECT_THAT(view.fit_report()->mismatched(0).reason(), HasSubstr(c.why));
    EXPECT_THAT(view.fit_report()->unused(), IsEmpty());
    EXPECT_THAT(view.CheckFits(), FailsWith(reason::kModelDoesNotFit, c.why));
  }
}

TEST(FitTest, SkipsEnumVariantsOnlyWhenAsked) {
  const std::string stored = "b.c.weight b.LayerNorm.w top.w";
  const std::string targets = Target("b.Base.c.Batch.gamma", kAnyNorm) +
                              Target("b.LayerNorm.w") + Target("Small.top.w");
  ASSERT_OK_AND_ASSIGN(
      const ResolvedView skipping,
      Resolve(stored, {ToBurn(targets, "skip_enum_variants: true")}));
  EXPECT_EQ(LineOf(skipping), "Small.top.w b.Base.c.Batch.gamma b.LayerNorm.w");
  ASSERT_OK_AND_ASSIGN(const ResolvedView exact,
                       Resolve(stored, {ToBurn(targets)}));
  EXPECT_THAT(
      exact.CheckFits(),
      FailsWith(reason::kModelDoesNotFit,
                "'b.Base.c.Batch.gamma', perhaps stored as 'b.c.weight'"));
}

TEST(FitTest, SuggestsTheLikeliestName) {
  const struct {
    std::string stored;
    std::string target;
    std::string suggestion;
  } cases[] = {
      {"fc.weight fc.bias", "fc1.weight", "fc.weight"},
      {"bn.weight bn.bias", "bn.beta", "bn.bias"},
      {"module.model.net.fc.w fc.b", "fc.w", "module.model.net.fc.w"},
      {"h.1.e.2.w h.2.e.1.w", "hs.2.e.1.w", "h.2.e.1.w"},
      {"l.0.attn.q_proj.w l.0.attn.k_proj.w", "l.0.attention.q.w",
       "l.0.attn.q_proj.w"},
      {"conv_a.w:3 conv_b.w", "conv_c.w", "conv_b.w"},
      {"encoder.embedding.weight:9", "head.weight", ""},
      {"conv.weight", "decoder.norm.bias", ""},
  };
  for (const auto& c : cases) {
    ASSERT_OK_AND_ASSIGN(const ResolvedView view,
                         Resolve(c.stored, {ToBurn(Target(c.target))}));
    ASSERT_EQ(view.fit_report()->missing_size(), 1);
    EXPECT_EQ(view.fit_report()->missing(0).suggestion(), c.suggestion)
        << c.target;
  }
}

TEST(FitTest, SuggestsForEachOfThousandsAndKeepsTheErrorShort) {
  std::string stored;
  std::string targets;
  for (int i = 0; i < 3000; ++i) {
    const std::string name =
        absl::StrCat(i / 60, ".experts.", i / 2 % 30, i % 2 ? ".up" : ".down");
    absl::StrAppend(&stored, " model.layers.", name);
    targets += Target("layers." + name);
  }
  ASSERT_OK_AND_ASSIGN(const ResolvedView view,
                       Resolve(stored, {ToBurn(targets)}));
  ASSERT_EQ(view.fit_report()->missing_size(), 3000);
  for (const auto& missing : view.fit_report()->missing()) {
    ASSERT_EQ(missing.suggestion(), "model." + missing.name());
  }
  EXPECT_THAT(view.CheckFits(),
              FailsWith(reason::kModelDoesNotFit, "3000 missing"));
  EXPECT_LT(view.CheckFits().message().size(), 1400);
}

TEST(FitTest, ReportsAMisfitThatBreaksALaterStep) {
  ASSERT_OK_AND_ASSIGN(const ResolvedView view,
                       Resolve("q", {ToBurn(Target("q"), Target("k")),
                                     "concat { patterns: ['q', 'k'] }"}));
  EXPECT_THAT(view.CheckFits(), FailsWith(reason::kModelDoesNotFit, "'k'"));
  EXPECT_THAT(view.warnings().back(), HasSubstr("the steps stop here"));
}

TEST(FitTest, ReportsTheFirstMisfitOrElseTheLastFit) {
  const std::string partial =
      ToBurn(Target("a"), Target("x"), "allow_partial: true");
  ASSERT_OK_AND_ASSIGN(
      const ResolvedView misfit,
      Resolve("a", {partial, ToBurn(Target("y")), ToBurn(Target("z"))}));
  EXPECT_THAT(misfit.CheckFits(), FailsWith(reason::kModelDoesNotFit, "'y'"));
  ASSERT_OK_AND_ASSIGN(const ResolvedView fitting,
                       Resolve("a", {ToBurn(Target("a")), partial}));
  EXPECT_OK(fitting.CheckFits());
  EXPECT_EQ(fitting.fit_report()->missing_size(), 1);
}

}  // namespace
}  // namespace loadstone
