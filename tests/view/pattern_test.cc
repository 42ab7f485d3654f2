#include "core/view/regex/pattern.h"

#include <optional>
#include <string>

#include "core/view/regex/replacement.h"
#include "tests/support/status_matchers.h"

// The expected names are those that Rust's regex crate gives.

namespace loadstone::regex {
namespace {

absl::StatusOr<std::string> Replace(const std::string& source,
                                    const std::string& replacement,
                                    const std::string& name) {
  const Context context;
  ASSIGN_OR_RETURN(Pattern pattern, Pattern::Compile(source, context.limits()));
  ASSIGN_OR_RETURN(
      const Replacement rule,
      Replacement::Compile(replacement, pattern, context.limits()));
  ASSIGN_OR_RETURN(const std::optional<std::string> result,
                   rule.Apply(pattern, name, context));
  EXPECT_EQ(pattern.Matches(name).value(), result.has_value());
  return result.value_or(name);
}

constexpr char kThreeGroups[] = "(?P<n>a)(z)?(b)";

TEST(ReplacementTest, ExpandsAsRustDoes) {
  const struct {
    std::string replacement;
    std::string result;
  } cases[] = {
      {"$1", "a"},     {"${1}", "a"},    {"$01", "a"},   {"${+1}", "a"},
      {"$n", "a"},     {"${n}", "a"},    {"$0", "ab"},   {"${1}_x", "a_x"},
      {"$1.x", "a.x"}, {"$2", ""},       {"$$1", "$1"},  {"$", "$"},
      {"$.", "$."},    {"$+1", "$+1"},   {"${1", "${1"}, {"\\1", "\\1"},
      {"\\$1", "\\a"}, {"$3$1é", "baé"}, {"$$$1", "$a"},
  };
  for (const auto& c : cases) {
    EXPECT_EQ(Replace(kThreeGroups, c.replacement, "ab").value(), c.result)
        << c.replacement;
  }
}

TEST(ReplacementTest, RefusesWhatRustExpandsToNothing) {
  const struct {
    std::string replacement;
    std::string fix;
  } cases[] = {
      {"$1_x", "${1}_x"},    {"$1x", "${1}x"},     {"$n_x", "${n}_x"},
      {"$10", "${1}0"},      {"$9", "3 group(s)"}, {"${x}", "3 group(s)"},
      {"${}", "3 group(s)"},
  };
  for (const auto& c : cases) {
    EXPECT_THAT(Replace(kThreeGroups, c.replacement, "no match"),
                FailsWith(reason::kInvalidPattern, c.fix));
  }
}

TEST(PatternTest, MatchesAsRustDoes) {
  const struct {
    std::string pattern;
    std::string name;
    std::string result;
  } cases[] = {
      {"(?<name>a)", "ab", "Xb"},
      {"(?<a.b[0]>a)", "ab", "Xb"},
      {R"(\d)", "1٣a", "XXa"},
      {R"(\w+)", "é_Ⅳ.a", "X.X"},
      {R"(\s)", "a\v\u00a0", "aXX"},
      {R"([\W\d])", "é.٣", "éXX"},
      {R"(\b)", "éa.b", "XéaX.XbX"},
      {R"(\B)", "éa..€", "éXa.X.X€X"},
      {R"((?-u:\b))", "éa", "éXaX"},
      {R"((?m)\b$)", "a.\nb\nc", "a.\nbX\ncX"},
      {"(?x) a b # c", "ab", "X"},
      {R"((?u)\w)", "é", "X"},
      {R"((?-u)\w)", "éa", "éX"},
      {"(?R).", "a\r\n", "X\r\n"},
      {R"(\u0061\u{61}\U00000061\x{61}\x61)", "aaaaa", "X"},
      {R"(\p{Letter}\pL\p{Alphabetic})", "aéα", "X"},
      {R"(\p{greek}\p{sc=Greek}\p{IsGreek}\PL)", "αβγ1", "X"},
      {"a**", "aab", "XbX"},
      {"a++a", "aaa", "X"},
      {"a{2}{2}", "aaaaa", "Xa"},
      {"[[:alpha:]]", "aé", "Xé"},
      {"(?i)k", "kK\u212a", "XXX"},
      {"(?i)[^k]", "K\u212aa", "K\u212aX"},
      {"a|(?i:a)", "aA", "XX"},
      {"(?:(?i)a)b", "AbAB", "XAB"},
      {"(?U)a+", "aa", "XX"},
      {"(?s).", "\n", "X"},
      {"a$", "a\n", "a\n"},
      {"a|ab", "ab", "Xb"},
      {"", "aé", "XaXéX"},
      {"", "", "X"},
      {"a*", "baac", "XbXcX"},
      {".*", "ab", "X"},
      {"^a", "aaa", "Xaa"},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(c.pattern);
    ASSERT_OK_AND_ASSIGN(const std::string result,
                         Replace(c.pattern, "X", c.name));
    EXPECT_EQ(result, c.result);
  }
}

TEST(PatternTest, RefusalsShowTheFix) {
  const struct {
    std::string pattern;
    std::string fix;
  } cases[] = {
      {"(?<1a>a)", "start with a letter"},
      {"(?<n>a)(?<n>b)", "rename one"},
      {"a{1001}", "write + or *"},
      {"(a{100}){100}", "write + or *"},
      {"(?:abcdefghijklmnopqrstuvwxyz){1000}", "write + or *"},
      {std::string(101, '(') + std::string(101, ')'), "(?:...)"},
      {"a{,2}", "{0,2}"},
      {"a{", R"(\{)"},
      {"{a}", R"(\{)"},
      {"*.weight", ".* for any text"},
      {R"([\w-.])", R"(\-)"},
      {"[a[]", R"(\[)"},
      {"(a", R"(\()"},
      {"a)", R"(\))"},
      {"a\\", R"(\\)"},
      {R"(\Qa\E)", "backslash before"},
      {R"(\C)", "remove the backslash"},
      {R"(\141)", R"(\x{61})"},
      {R"(\0)", R"(\x{61})"},
      {R"((a)\1)", "back-references"},
      {R"(\x{d800})", "not a character's number"},
      {R"(\p{^L})", R"(\PL)"},
      {R"(a\Z)", R"(\z)"},
      {"(?ii)", "at most once"},
      {"(?)", "(?:a)"},
      {"(?>a)", "(?:a)"},
      {"(?'n'a)", "(?<name>a)"},
      {"(?<!a)b", "look-around"},
      {"(?-u).", "remove the flag"},
      {"(?mR)$", R"(\r?$)"},
      {R"(\<a)", R"(write \b)"},
      {R"(a\>)", R"(write \b)"},
      {R"(\b{start})", R"(write \b)"},
      {R"(\b{end-half})", R"(write \b)"},
      {R"([a-z&&[^b]])", R"([ac-z])"},
      {R"([a-z--b])", R"([ac-z])"},
      {R"([a-c~~b])", R"([ac-z])"},
      {R"([a[bc]])", R"([ac-z])"},
      {R"([[:foo:]])", R"([ac-z])"},
      {R"([\w--\d])", R"([ac-z])"},
      {R"(a{1, 2})", R"(no space)"},
      {R"(a{ 2 })", R"(no space)"},
      {R"(a{01})", R"(leading zero)"},
      {R"(\b(?-u:\b))", "all or none"},
      {std::string(251, '('), "250 deep"},
      {std::string(251, '['), "within a class"},
      {"a" + std::string(251, '*'), "250 deep"},
      {"\xff", "UTF-8"},
  };
  for (const auto& c : cases) {
    EXPECT_THAT(Replace(c.pattern, "", "a"),
                FailsWith(reason::kInvalidPattern, c.fix))
        << c.pattern;
  }
}

TEST(PatternTest, GivesGroupsBesideWordBoundaries) {
  EXPECT_EQ(
      Replace(R"(\b(é+)(x)?\b\.(?<n>\d))", "$n$2-$1", "aé.1 éé.٣").value(),
      "aé.1 ٣-éé");
}

}  // namespace
}  // namespace loadstone::regex
