#include "core/codegen/burn/rust_layout.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "core/base/context.h"
#include "gtest/gtest.h"

namespace loadstone::burn {
namespace {

std::string LaidOut(absl::string_view source) {
  return LayOut(source, Context()).value();
}

std::string Repeated(absl::string_view text, int count) {
  std::string result;
  for (int i = 0; i < count; ++i) absl::StrAppend(&result, text);
  return result;
}

std::string InFunction(absl::string_view statements) {
  return absl::StrCat("fn f() {\n", statements, "\n}\n");
}

// `text` less what layout may add or remove.
std::string Tokens(absl::string_view text) {
  return absl::StrReplaceAll(text, {{" ", ""}, {"\n", ""}, {",", ""}});
}

size_t WidestLine(absl::string_view text) {
  size_t widest = 0;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    widest = std::max(widest, line.size());
  }
  return widest;
}

// The expected texts of the next three tests are rustfmt's.
TEST(LayOutTest, ImportsAreAsRustfmtHasThem) {
  EXPECT_EQ(LaidOut(R"rust(use std::path::Path;
use burn::nn::{RmsNorm, Conv10d, Conv2d, BatchNorm, BatchNormConfig, GroupNorm, GroupNormConfig, Linear};
use self::ops::{InsertAxes};

mod part2;
mod ops;
)rust"),
            R"rust(use self::ops::InsertAxes;
use burn::nn::{
    BatchNorm, BatchNormConfig, Conv2d, Conv10d, GroupNorm, GroupNormConfig, Linear, RmsNorm,
};
use std::path::Path;

mod ops;
mod part2;
)rust");
}

TEST(LayOutTest, ItemsAreAsRustfmtHasThem) {
  EXPECT_EQ(LaidOut(R"rust(#[derive(Module, Debug)]
pub struct Layer {
/// Not a block {
norm: RmsNorm,
}

impl Layer {
pub fn forward(&self, hidden_states: Tensor<3>, attention_mask: Tensor<3, Int>) -> (Tensor<3>, Tensor<4>, Tensor<4>) {

todo!()
}
}
)rust"),
            R"rust(#[derive(Module, Debug)]
pub struct Layer {
    /// Not a block {
    norm: RmsNorm,
}

impl Layer {
    pub fn forward(
        &self,
        hidden_states: Tensor<3>,
        attention_mask: Tensor<3, Int>,
    ) -> (Tensor<3>, Tensor<4>, Tensor<4>) {
        todo!()
    }
}
)rust");
}

TEST(LayOutTest, StatementsAreAsRustfmtHasThem) {
  EXPECT_EQ(LaidOut(R"rust(fn f() {
let Inputs { input_ids, attention_mask } = inputs;
let layers = (0..30).map(|_| Layer::new(device)).collect();
for (layer, past) in self.layers.iter().zip(past_key_values) {
present.push(Present { key, value });
}
let x = self.post_attention_layernorm.forward(x).mul_scalar(0.5).add(residual);
let attention_probabilities = ops::attention_weights(query_states_rotated, key_states_rotated);
let n = if flag {
1
} else {
2
};
let table = [1000000, 2000000, 3000000, 4000000, 5000000, 6000000, 7000000, -8000000];
assert_eq!(dims[0], expected_extent, "a string, with (brackets] and // no comment");
}
)rust"),
            R"rust(fn f() {
    let Inputs {
        input_ids,
        attention_mask,
    } = inputs;
    let layers = (0..30).map(|_| Layer::new(device)).collect();
    for (layer, past) in self.layers.iter().zip(past_key_values) {
        present.push(Present { key, value });
    }
    let x = self
        .post_attention_layernorm
        .forward(x)
        .mul_scalar(0.5)
        .add(residual);
    let attention_probabilities = ops::attention_weights(query_states_rotated, key_states_rotated);
    let n = if flag { 1 } else { 2 };
    let table = [
        1000000, 2000000, 3000000, 4000000, 5000000, 6000000, 7000000, -8000000,
    ];
    assert_eq!(
        dims[0], expected_extent,
        "a string, with (brackets] and // no comment"
    );
}
)rust");
}

TEST(LayOutTest, ALineOfAHundredColumnsStaysWhole) {
  const std::string name(90, 'f');
  EXPECT_EQ(LaidOut(InFunction(name + "(abc);")),
            InFunction("    " + name + "(abc);"));
  EXPECT_EQ(LaidOut(InFunction(name + "(abcd);")),
            InFunction("    " + name + "(\n        abcd,\n    );"));
}

TEST(LayOutTest, OnlyTheStatementThatCannotBeParsedIsMerelyIndented) {
  EXPECT_EQ(LaidOut(InFunction("a( 1 );\nunsafe {\nb( \"{\" ) @\n}\nc( 2 );")),
            R"(fn f() {
    a(1);
    unsafe {
        b( "{" ) @
    }
    c(2);
}
)");
}

TEST(LayOutTest, TextCutAnywhereKeepsItsTokens) {
  const std::string source = R"(use a::{b, c};
#[allow(x)]
pub struct S<B: C> {
// Text.
a: [Vec<u8>; 2],
}
fn f(&self, (a, b): (u8,)) -> u8 {
let S { a, .. } = x.0.f::<2>(|a: &u8| ..-1.5e-7, "s")?[1..] as u8 + vec![0; 2];
match a {
"b" => c,
}
if c { 1 } else { 2 }
}
)";
  for (size_t cut = 0; cut <= source.size(); ++cut) {
    for (const std::string& part :
         {source.substr(0, cut), source.substr(cut)}) {
      EXPECT_EQ(Tokens(LaidOut(part)), Tokens(part));
    }
  }
}

TEST(LayOutTest, LongListsAreBroken) {
  for (const std::string& statement : {
           "let x = T::new([" + Repeated("12, ", 100'000) + "0], d).f().g();",
           "Self { " + Repeated("a: b, ", 20'000) + "}",
           "x" + Repeated(".f()", 20'000),
           "x" + Repeated(" + y", 20'000),
       }) {
    const std::string source = InFunction(statement);
    const std::string text = LaidOut(source);
    EXPECT_LE(WidestLine(text), 100);
    EXPECT_TRUE(Tokens(text) == Tokens(source)) << statement.substr(0, 20);
  }
}

TEST(LayOutTest, NestingThatFitsThePageIsBroken) {
  const std::string source = InFunction(absl::StrCat(
      "let y = ", Repeated("first.second(", 8), "x", Repeated(")", 8), ";"));
  const std::string text = LaidOut(source);
  EXPECT_LE(WidestLine(text), 100);
  EXPECT_EQ(Tokens(text), Tokens(source));
}

TEST(LayOutTest, AnyNestingEndsAndLosesNothing) {
  const struct {
    const char* opener;
    const char* closer;
  } cases[] = {
      {"f(", ").g(1)"},
      {"x.f(", ")"},
      {"[", "]"},
      {"-", ""},
      {"", "[0]"},
      {"", "?"},
      {"", " + a - b"},
      {"", " as u8"},
      {"A::<", ">"},
      {"{\n", ";\n}"},
      {"(\n", ""},
      {"a +\n", " @"},
      {"S { a: ", " }"},
      {"a || b && c == d + e * (", ")"},
      {"let a = if b {\n", ";\n} else {\n}"},
      {"if a {\n} else ", ""},
  };
  for (const auto& c : cases) {
    for (const int depth : {30, 90, 5'000}) {
      const std::string source = InFunction(absl::StrCat(
          Repeated(c.opener, depth), "x", Repeated(c.closer, depth)));
      const std::string text = LaidOut(source);
      EXPECT_TRUE(Tokens(text) == Tokens(source))
          << c.opener << c.closer << depth;
      EXPECT_LE(text.size(), 200 * source.size());
    }
  }
}

TEST(LayOutTest, ItEndsAtWhicheverCheckFails) {
  const std::string source = InFunction(absl::StrCat(
      Repeated("let a = if b {\nc.d([1, 2], |e| S { e })\n} else {\nf\n};\n",
               100),
      "g([", Repeated("12, ", 3000), "]);"));
  int checks = 0;
  int allowed = 0;
  const Context context(Limits(), [&] {
    return ++checks > allowed ? absl::CancelledError("left") : absl::OkStatus();
  });
  for (; !LayOut(source, context).ok(); ++allowed) {
    EXPECT_EQ(std::exchange(checks, 0), allowed + 1);
  }
  EXPECT_EQ(checks, allowed);
  EXPECT_GE(allowed, 10);
}

}  // namespace
}  // namespace loadstone::burn
