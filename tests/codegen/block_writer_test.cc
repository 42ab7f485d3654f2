#include "core/codegen/burn/block_writer.h"

#include <string>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace loadstone::burn {
namespace {

using testing::ElementsAre;

Statement Let(std::string name, std::string code,
              std::vector<Block> blocks = {}) {
  return {.names = {std::move(name)},
          .code = std::move(code),
          .blocks = std::move(blocks)};
}

// Writes a function of `x`. The variables a, b, c and x are tensors, and t is a
// tensor bound inside a loop. The numbers n and i are Copy, and fc is a field.
std::string Forward(Block body) {
  Program program;
  for (const char* name : {"a", "b", "c", "x"}) {
    program.variables[name] = {.type = "T"};
  }
  program.variables["t"] = {.type = "T", .loop_depth = 1};
  program.variables["n"] = {.type = "i64", .is_copy = true};
  program.variables["i"] = {.type = "i64", .is_copy = true, .loop_depth = 1};
  return WriteForward(program, {{"x"}, {"T"}, std::move(body)}, {"fc"});
}

TEST(WriteForwardTest, ClonesATensorAtEveryUseButItsLast) {
  EXPECT_EQ(Forward({{Let("a", "x.relu()"), Let("b", "a.mul(a)")},
                     "fc.forward(b.add(x))"}),
            R"(pub fn forward(&self, x: T) -> T {
let a = x.clone().relu();
let b = a.clone().mul(a);
self.fc.forward(b.add(x))
}
)");
}

TEST(WriteForwardTest, ClonesNeitherBorrowsNorNumbers) {
  EXPECT_EQ(Forward({{Let("n", "x.dims()[0]"), Let("a", "f(&x, &x.neg(), n)")},
                     "g(a, x, n)"}),
            R"(pub fn forward(&self, x: T) -> T {
let n = x.dims()[0];
let a = f(&x, &x.clone().neg(), n);
g(a, x, n)
}
)");
}

TEST(WriteForwardTest, ALaterBorrowKeepsATensorAlive) {
  EXPECT_EQ(Forward({{}, "x.reshape(x.dims())"}),
            R"(pub fn forward(&self, x: T) -> T {
x.clone().reshape(x.dims())
}
)");
}

TEST(WriteForwardTest, ALoopMovesOnlyWhatItBinds) {
  const Block body = {{Let("t", "x.neg()")}, "f(t, i);", /*repeats=*/true};
  EXPECT_EQ(
      Forward({{{.code = "for #i in 0..3 {\n@}", .blocks = {body}}}, "g()"}),
      R"(pub fn forward(&self, x: T) -> T {
for i in 0..3 {
let t = x.clone().neg();
f(t, i);
};
g()
}
)");
}

TEST(WriteForwardTest, FillsBlocksInOrderAndEndsInTheLastValue) {
  const Block yes = {{Let("b", "x.neg()")}, "b"};
  const Block no = {{}, "zero()"};
  EXPECT_EQ(Forward({{Let("a", "if f(&x) {\n@} else {\n@}", {yes, no})}, "a"}),
            R"(pub fn forward(&self, x: T) -> T {
if f(&x) {
x.neg()
} else {
zero()
}
}
)");
}

TEST(WriteForwardTest, MarksWhatIsNeverRead) {
  const Statement pair = {
      .names = {"a", "b"}, .annotated = true, .code = "f()"};
  const Statement array = {
      .names = {"c", "n"}, .from_array = true, .code = "g(a)"};
  EXPECT_EQ(Forward({{pair, array}, "c"}),
            R"(pub fn forward(&self, _x: T) -> T {
let (a, _b): (T, T) = f();
let [c, _n] = g(a);
c
}
)");
}

TEST(ForEachBareNameTest, SkipsMembersStringsCommentsAndSuffixes) {
  std::vector<std::string> names;
  ForEachBareName("a.add(ops::f(b, \"c\", 1.5e3, 2i64, 0..n)) // d\ne",
                  [&](absl::string_view name) { names.emplace_back(name); });
  EXPECT_THAT(names, ElementsAre("a", "ops", "b", "n", "e"));
}

TEST(RemoveUnreadTest, DropsWholeChainsButKeepsEffectsAndWhatBlocksRead) {
  const Block inner = {{Let("idle", "dead.neg()")}, "outer"};
  Block block = {{Let("dead", "x.neg()"),
                  Let("deader", "dead.neg()"),
                  Let("checked", "x.abs()"),
                  {.code = "check(checked)"},
                  Let("outer", "x.exp()"),
                  Let("y", "{\n@}", {inner})},
                 "y"};
  RemoveUnread(block);
  std::vector<std::string> kept;
  kept.reserve(block.statements.size());
  for (const Statement& statement : block.statements) {
    kept.push_back(statement.code);
  }
  ASSERT_THAT(kept,
              ElementsAre("x.abs()", "check(checked)", "x.exp()", "{\n@}"));
  EXPECT_TRUE(block.statements.back().blocks[0].statements.empty());
}

}  // namespace
}  // namespace loadstone::burn
