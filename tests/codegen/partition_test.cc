#include "core/codegen/burn/partition.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace loadstone::burn {
namespace {

// "v1 = v0.neg()", "v2 = v1.neg()" and so on, from the parameter v0.
Program Chain(int length) {
  Program program;
  program.forward.parameters = {"v0"};
  program.variables["v0"] = {.type = "T"};
  for (int i = 0; i < length; ++i) {
    const std::string name = absl::StrCat("v", i + 1);
    program.variables[name] = {.type = "T"};
    program.forward.body.statements.push_back(
        {.names = {name}, .code = absl::StrCat("v", i, ".neg()")});
    program.forward.body.ending = name;
  }
  return program;
}

void AlsoRead(Program& program, int statement, const std::string& name) {
  absl::StrAppend(&program.forward.body.statements[statement].code, ".add(",
                  name, ")");
}

TEST(PartitionTest, KeepsEveryStatementInOrderInPartsOfBoundedLength) {
  for (const int length : {200, 201, 256, 320, 321, 457, 1000}) {
    SCOPED_TRACE(length);
    Program program = Chain(length);
    std::vector<Module> parts = Partition(program);
    ASSERT_EQ(parts.size() > 1, length > 200);
    if (parts.size() > 1) parts.erase(parts.begin());
    int count = 0;
    for (const Module& part : parts) {
      EXPECT_THAT(part.forward.parameters,
                  testing::ElementsAre(absl::StrCat("v", count)));
      EXPECT_GE(part.forward.body.statements.size(), 64);
      EXPECT_LE(part.forward.body.statements.size(), 256);
      for (const Statement& statement : part.forward.body.statements) {
        ASSERT_EQ(statement.names[0], absl::StrCat("v", ++count));
      }
      EXPECT_EQ(part.forward.body.ending, absl::StrCat("v", count));
    }
    EXPECT_EQ(count, length);
  }
}

TEST(PartitionTest, CutsWhereFewestVariablesAreLiveAndSharesFields) {
  Program program = Chain(300);
  // v10 is live across every possible cut, and v150 across the later ones.
  AlsoRead(program, 290, "v10");
  AlsoRead(program, 291, "v150");
  for (const char* name : {"early", "shared", "late", "unread"}) {
    program.field_index[name] = program.fields.size();
    program.fields.push_back({.name = name});
  }
  AlsoRead(program, 149, "early");
  AlsoRead(program, 149, "shared");
  AlsoRead(program, 150, "shared");
  AlsoRead(program, 150, "late");

  const std::vector<Module> modules = Partition(program);
  ASSERT_EQ(modules.size(), 3);
  const std::vector<Statement>& calls = modules[0].forward.body.statements;
  ASSERT_EQ(calls.size(), 2);
  EXPECT_EQ(calls[0].code, "self.part1.forward(v0, &shared)");
  EXPECT_THAT(calls[0].names, testing::ElementsAre("v10", "v150"));
  EXPECT_EQ(calls[1].code, "self.part2.forward(v150, &shared, v10)");
  EXPECT_THAT(modules[0].fields, testing::ElementsAre(1));
  EXPECT_THAT(modules[1].fields, testing::ElementsAre(0));
  EXPECT_THAT(modules[2].fields, testing::ElementsAre(2));
}

}  // namespace
}  // namespace loadstone::burn
