#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/graph/passes/passes.h"

namespace loadstone::graph {
namespace {

constexpr size_t kMaxCycleShown = 6;

class Sorter {
 public:
  Sorter(Job& job, Notes* changes)
      : model_(job.model),
        errors_(job.findings.errors),
        changes_(changes),
        producers_(model_.values.size()) {}

  void Run() {
    Visit(GraphId::kMain);
    for (const Function& function : model_.functions) {
      Visit(function.body);
      const Node defaults{.attributes = function.attribute_defaults};
      for (const GraphId body : defaults.Subgraphs()) Visit(body);
    }
  }

 private:
  struct Producer {
    // An index into `levels_`, or -1 for a value that no node writes.
    int level = -1;
    int node = 0;
  };
  // A graph that is being visited. Node i must follow the nodes
  // needs[starts[i]] to needs[starts[i + 1] - 1].
  struct Level {
    std::vector<int> needs;
    std::vector<size_t> starts;
  };
  struct Frame {
    int node;
    size_t next_need;
  };

  // A read in a body counts as one by the outer node that holds the body.
  void Use(absl::Span<const ValueId> ids) {
    for (const ValueId id : ids) {
      if (id == kAbsent || producers_[id].level < 0) continue;
      levels_[producers_[id].level].needs.push_back(producers_[id].node);
    }
  }

  void Visit(GraphId id) {
    Graph& graph = model_.graph(id);
    const int level = static_cast<int>(levels_.size());
    levels_.emplace_back();
    for (int i = 0; i < std::ssize(graph.nodes); ++i) {
      for (const ValueId output : graph.nodes[i].outputs) {
        if (output != kAbsent) producers_[output] = {level, i};
      }
    }
    for (const Node& node : graph.nodes) {
      levels_[level].starts.push_back(levels_[level].needs.size());
      Use(node.inputs);
      for (const GraphId body : node.Subgraphs()) Visit(body);
    }
    levels_[level].starts.push_back(levels_[level].needs.size());
    Use(graph.outputs);
    Reorder(graph, Order(graph, levels_[level]));
    levels_.pop_back();
  }

  // Depth first, which leaves a sorted graph as it is.
  std::vector<int> Order(const Graph& graph, const Level& level) {
    constexpr int kUnseen = -1;
    constexpr int kDone = -2;
    // Otherwise the node's place on the stack.
    std::vector<int> state(graph.nodes.size(), kUnseen);
    std::vector<int> order;
    std::vector<Frame> stack;
    const auto enter = [&](int node) {
      state[node] = static_cast<int>(stack.size());
      stack.push_back({node, level.starts[node]});
    };
    for (int first = 0; first < std::ssize(graph.nodes); ++first) {
      if (state[first] == kUnseen) enter(first);
      while (!stack.empty()) {
        const int node = stack.back().node;
        if (stack.back().next_need == level.starts[node + 1]) {
          state[node] = kDone;
          order.push_back(node);
          stack.pop_back();
          continue;
        }
        const int need = level.needs[stack.back().next_need++];
        if (state[need] >= 0) {
          ReportCycle(graph, absl::MakeSpan(stack).subspan(state[need]));
        } else if (state[need] == kUnseen) {
          ReportMove(graph.nodes[need], graph.nodes[node]);
          enter(need);
        }
      }
    }
    return order;
  }

  static void Reorder(Graph& graph, const std::vector<int>& order) {
    if (std::is_sorted(order.begin(), order.end())) return;
    std::vector<Node> sorted;
    sorted.reserve(order.size());
    for (const int i : order) sorted.push_back(std::move(graph.nodes[i]));
    graph.nodes = std::move(sorted);
  }

  void ReportMove(const Node& producer, const Node& consumer) {
    const std::string first = Describe(model_, producer);
    const std::string second = Describe(model_, consumer);
    if (changes_ != nullptr) {
      changes_->Add(absl::StrCat("moved ", first, " before ", second));
    } else {
      errors_.Add(absl::StrCat(second, " comes before ", first,
                               ", which it needs, and the pass 'sort' is off"));
    }
  }

  void ReportCycle(const Graph& graph, absl::Span<const Frame> cycle) {
    std::vector<std::string> shown;
    for (const Frame& frame : cycle.subspan(0, kMaxCycleShown)) {
      shown.push_back(Describe(model_, graph.nodes[frame.node]));
    }
    if (cycle.size() > shown.size()) {
      shown.push_back(absl::StrCat(cycle.size() - shown.size(), " more"));
    }
    errors_.Add(
        absl::StrCat("a cycle runs through ", absl::StrJoin(shown, ", ")));
  }

  Model& model_;
  Notes& errors_;
  // Null if the order must be right already.
  Notes* const changes_;
  std::vector<Producer> producers_;
  std::vector<Level> levels_;
};

}  // namespace

absl::Status SortNodes(Job& job, Notes& changes) {
  Sorter(job, &changes).Run();
  return absl::OkStatus();
}

absl::Status CheckOrder(Job& job, Notes&) {
  Sorter(job, nullptr).Run();
  return absl::OkStatus();
}

}  // namespace loadstone::graph
