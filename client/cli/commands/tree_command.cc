#include <algorithm>
#include <iostream>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "client/cli/commands/commands.h"
#include "client/cli/options/view_options.h"
#include "client/cli/output/output.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace loadstone::cli {
namespace {

std::string Describe(const v1::TreeNode& node) {
  std::string text;
  if (node.has_tensor()) absl::StrAppend(&text, "  ", TypeText(node.tensor()));
  if (!node.unsupported_reason().empty()) {
    absl::StrAppend(&text, "  unsupported: ", node.unsupported_reason());
  }
  if (node.kind() != v1::TreeNode::KIND_TENSOR) {
    absl::StrAppend(&text, "  (",
                    node.kind() == v1::TreeNode::KIND_LIST ? "list, " : "",
                    CountText(node.tensor_count(), "tensor"), ", ",
                    CountText(node.parameter_count(), "parameter"), ")");
  }
  return text;
}

// For each node, whether it is its parent's last child.
std::vector<bool> LastChildren(const v1::GetTreeResponse& tree) {
  std::vector<bool> last(tree.nodes_size(), true);
  std::vector<int> ancestors;
  for (int i = 0; i < tree.nodes_size(); ++i) {
    const size_t depth = tree.nodes(i).depth();
    if (depth < ancestors.size()) {
      last[ancestors[depth]] = false;
      ancestors.resize(depth);
    }
    ancestors.push_back(i);
  }
  return last;
}

void PrintTree(const std::string& model, const v1::GetTreeResponse& tree) {
  const std::vector<bool> last = LastChildren(tree);
  // The margin of the children of each ancestor.
  std::vector<std::string> margins;
  for (int i = 0; i < tree.nodes_size(); ++i) {
    const v1::TreeNode& node = tree.nodes(i);
    margins.resize(std::min<size_t>(node.depth(), margins.size()));
    if (margins.empty()) {
      std::cout << Printable(model + Describe(node)) << '\n';
      margins.emplace_back();
      continue;
    }
    std::cout << margins.back() << (last[i] ? "└─ " : "├─ ")
              << Printable((node.key().empty() ? "\"\"" : node.key()) +
                           Describe(node))
              << '\n';
    margins.push_back(margins.back() + (last[i] ? "   " : "│  "));
  }
}

class TreeCommand : public Command {
 public:
  Options DeclareOptions() override {
    return WithViewOptions(
        {ModelArgument(model_),
         Number("--depth", "N", depth_, "Show only this many levels")},
        view_);
  }

  absl::Status Run(const Invocation& invocation) override {
    ASSIGN_OR_RETURN(v1::GetTreeResponse tree,
                     invocation.client.GetTree(model_, view_, invocation.call));
    auto& nodes = *tree.mutable_nodes();
    nodes.erase(std::remove_if(nodes.begin(), nodes.end(),
                               [this](const v1::TreeNode& node) {
                                 return node.depth() > depth_;
                               }),
                nodes.end());
    if (invocation.json) return PrintJson(tree);
    PrintTree(model_, tree);
    return absl::OkStatus();
  }

 private:
  std::string model_;
  v1::View view_;
  int depth_ = std::numeric_limits<int>::max();
};

}  // namespace

std::unique_ptr<Command> MakeTreeCommand() {
  return std::make_unique<TreeCommand>();
}

}  // namespace loadstone::cli
