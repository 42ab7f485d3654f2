#include "core/codegen/burn/rust_layout.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "gtest/gtest.h"

namespace loadstone::burn {
namespace {

// Each "~" stands for 40 letters, so that three of them make a line too long.
std::string Widened(absl::string_view text) {
  return absl::StrReplaceAll(text, {{"~", std::string(40, 'x')}});
}

TEST(LayOutTest, IndentsBlocksButNotBlankLines) {
  EXPECT_EQ(
      LayOut("fn f() {\n// not a block {\nif c {\na\n\n} else {\nb\n}\n}"),
      R"(fn f() {
    // not a block {
    if c {
        a

    } else {
        b
    }
}
)");
}

TEST(LayOutTest, BreaksLongLinesAndKeepsTheirMeaning) {
  const struct {
    const char* name;
    const char* line;
    const char* broken;
  } cases[] = {
      {"after the equals sign", "let ~ = f(~, ~);", "let ~ =\n    f(~, ~);\n"},
      {"a method chain", "a.f(~).g::<2>(~).h(~)",
       "a\n    .f(~)\n    .g::<2>(~)\n    .h(~)\n"},
      {"arguments", "f(~, [~, 1.5], ~);",
       "f(\n    ~,\n    [~, 1.5],\n    ~,\n);\n"},
      {"parameters, though the result is longer",
       "pub fn f(a: Tensor<B, 2>, b: ~) -> (~, ~) {",
       "pub fn f(\n    a: Tensor<B, 2>,\n    b: ~,\n) -> (~, ~) {\n"},
      {"not within a closure's parameters", "f(~, |a, b| ~, ~)",
       "f(\n    ~,\n    |a, b| ~,\n    ~,\n)\n"},
      {"a comparison opens no generics", "f(~ < 1, ~, ~ > 2)",
       "f(\n    ~ < 1,\n    ~,\n    ~ > 2,\n)\n"},
      {"a bracketed value must not become a tuple", "~ * (~ + ~)",
       "~ * (\n    ~ + ~\n)\n"},
      {"an index takes no comma", "~[~ + ~]", "~[\n    ~ + ~\n]\n"},
      {"never a comment", "// f(~, ~, ~)", "// f(~, ~, ~)\n"},
      {"nowhere to break", "~~~", "~~~\n"},
  };
  for (const auto& c : cases) {
    EXPECT_EQ(LayOut(Widened(c.line)), Widened(c.broken)) << c.name;
  }
}

TEST(LayOutTest, ALineOfAHundredColumnsStaysWhole) {
  const std::string fits = absl::StrCat("f(", std::string(97, 'x'), ")");
  EXPECT_EQ(LayOut(fits), fits + "\n");
  EXPECT_NE(LayOut(fits + ";"), fits + ";\n");
}

TEST(LayOutTest, DeepNestingEndsAndLosesNothing) {
  std::string line = "x";
  for (int i = 0; i < 100; ++i) line = absl::StrCat("f(", line, ").g(1)");
  EXPECT_EQ(
      absl::StrReplaceAll(LayOut(line), {{" ", ""}, {"\n", ""}, {",", ""}}),
      line);
}

}  // namespace
}  // namespace loadstone::burn
