#include "core/base/text.h"

#include <string>
#include <vector>

#include "gtest/gtest.h"

namespace loadstone {
namespace {

TEST(PrintableTest, EscapesOnlyWhatWouldDisturbALine) {
  const struct {
    std::string text;
    std::string printable;
  } cases[] = {
      {"größe.编码器🙂", "größe.编码器🙂"},
      {"a\nb\r\x1b[0m", "a\\nb\\x0d\\x1b[0m"},
      {std::string("a\0b", 3), "a\\x00b"},
      {"\xff\xc3(", "\\xff\\xc3("},
      {"\xed\xa0\x80", "\\xed\\xa0\\x80"},
      {"a\xe2\x80\xa8", "a\\u2028"},
  };
  for (const auto& c : cases) EXPECT_EQ(Printable(c.text), c.printable);
}

TEST(AbbreviateTest, CutsBetweenCharacters) {
  EXPECT_EQ(Abbreviate("ééé", 6), "ééé");
  EXPECT_EQ(Abbreviate("éééé", 6), "é...");
}

TEST(QuoteSomeTest, CountsTheRest) {
  EXPECT_EQ(QuoteSome({"a", "b", "c"}, 2), "'a', 'b' and 1 more");
}

TEST(NaturalLessTest, IsATotalOrderByValue) {
  const std::vector<std::string> sorted = {"",
                                           "1",
                                           "a",
                                           "a.0",
                                           "a.01",
                                           "a.1",
                                           "a.01.w",
                                           "a.1.w",
                                           "a.2",
                                           "a.10",
                                           "a.19",
                                           "a.100",
                                           "a.99999999999999999999999",
                                           "a.b",
                                           "é"};
  for (size_t i = 0; i < sorted.size(); ++i) {
    for (size_t j = 0; j < sorted.size(); ++j) {
      EXPECT_EQ(NaturalLess(sorted[i], sorted[j]), i < j)
          << sorted[i] << " and " << sorted[j];
    }
  }
}

}  // namespace
}  // namespace loadstone
