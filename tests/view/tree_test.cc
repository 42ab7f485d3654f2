#include "core/view/tree.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "tests/support/status_matchers.h"
#include "tests/view/support.h"

namespace loadstone {
namespace {

// A word for each node: a dash for each level, the key, {} or [] for a branch,
// * for a tensor or ? for an unsupported one, and tensors/parameters.
std::string Outline(const Tree& tree) {
  std::string text;
  for (uint64_t i = 0; i < tree.node_count(); ++i) {
    const v1::TreeNode node = tree.Node(i);
    absl::StrAppend(&text, i == 0 ? "" : " ", std::string(node.depth(), '-'),
                    node.key(),
                    node.kind() == v1::TreeNode::KIND_MAP ? "{}" : "",
                    node.kind() == v1::TreeNode::KIND_LIST ? "[]" : "",
                    node.has_tensor() ? "*" : "",
                    node.unsupported_reason().empty() ? "" : "?",
                    node.tensor_count(), "/", node.parameter_count());
  }
  return text;
}

TEST(TreeTest, LosesNothing) {
  const struct {
    std::string stored;
    std::string outline;
  } cases[] = {
      {"", "{}0/0"},
      {"fc.w:2x3 fc.b:2", "{}2/8 -fc{}2/8 --b*1/2 --w*1/6"},
      {"10.0 2.7", "[]2/2 -2[]1/1 --7*1/1 -10[]1/1 --0*1/1"},
      {"a.0 a.!", "{}2/2 -a{}2/2 --0*1/1 --!*1/1"},
      {"a a.b:2 a-b:4", "{}3/7 -a{}*2/3 --b*1/2 -a-b*1/4"},
      {"a:? a.0", "{}2/1 -a[]?2/1 --0*1/1"},
      {"1 01", "{}2/2 -1*1/1 -01*1/1"},
      {"18446744073709551615", "[]1/1 -18446744073709551615*1/1"},
      {"18446744073709551616", "{}1/1 -18446744073709551616*1/1"},
      {":2 .a a..", "{}3/4 -{}*2/3 --a*1/1 -a{}1/1 --{}1/1 ---*1/1"},
  };
  for (const auto& c : cases) {
    ASSERT_OK_AND_ASSIGN(const ResolvedView view, Resolve(c.stored, {}));
    EXPECT_EQ(Outline(Tree(view)), c.outline);
  }
}

TEST(TreeTest, ReachesAnyNodeOfADeepName) {
  const std::string name = std::string(4000, '.') + "w";
  ASSERT_OK_AND_ASSIGN(const ResolvedView view, Resolve(name, {}));
  const Tree tree(view);
  ASSERT_EQ(tree.node_count(), 4002);
  EXPECT_EQ(tree.Node(2000).depth(), 2000);
  EXPECT_EQ(tree.Node(4001).tensor().name(), name);
}

}  // namespace
}  // namespace loadstone
