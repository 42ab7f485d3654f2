#include <map>
#include <ostream>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "client/cli/output/graph_text.h"
#include "core/base/text.h"

namespace loadstone::cli {
namespace {

constexpr size_t kMaxLineBytes = 72;
constexpr size_t kMaxConstantsShown = 6;
constexpr int kMaxElementsShown = 6;

constexpr absl::string_view kPreamble = R"(digraph model {
  graph [fontname="Helvetica", fontsize=10, ranksep=0.3, style="rounded,dashed"];
  node [fontname="Helvetica", fontsize=11, shape=box, style="rounded,filled", fillcolor="#eef2f7"];
  edge [fontname="Helvetica", fontsize=9, color="#555555"];
)";
constexpr absl::string_view kInputStyle = R"(, fillcolor="#d8f0d8")";
constexpr absl::string_view kOutputStyle = R"(, fillcolor="#fde9c8")";
constexpr absl::string_view kUnknownStyle = R"(, fillcolor="#f8d7d7")";

// A quoted label. Graphviz reads escapes and entities even inside quotes.
std::string Label(const std::vector<std::string>& lines) {
  const auto escape = [](std::string* out, const std::string& line) {
    *out +=
        absl::StrReplaceAll(Abbreviate(Printable(line), kMaxLineBytes),
                            {{"\\", "\\\\"}, {"\"", "\\\""}, {"&", "&amp;"}});
  };
  return absl::StrCat("label=\"", absl::StrJoin(lines, "\\n", escape), "\"");
}

std::string ConstantLine(const v1::GraphConstant& constant) {
  const int known = constant.ints_size() + constant.floats_size();
  if (known == 0 || known > kMaxElementsShown || constant.shape_size() > 1) {
    return absl::StrCat(constant.name(), ": ", ConstantTypeText(constant));
  }
  const std::string elements = absl::StrJoin(constant.ints(), ", ") +
                               absl::StrJoin(constant.floats(), ", ");
  return absl::StrCat(constant.name(), " = ",
                      constant.scalar() ? elements : "[" + elements + "]");
}

// Boxes have numeric ids, so that Graphviz never parses a name from the model.
class DotWriter {
 public:
  DotWriter(const v1::Graph& graph, std::ostream& out)
      : graph_(graph), out_(out) {
    for (const v1::GraphConstant& constant : graph.constants()) {
      constants_[constant.name()] = &constant;
    }
    for (const v1::Subgraph& subgraph : graph.subgraphs()) {
      subgraphs_[subgraph.id()] = &subgraph;
    }
  }

  void Run() {
    for (const v1::GraphValue& input : graph_.inputs()) AddInput(0, input);
    for (const v1::Subgraph& subgraph : graph_.subgraphs()) {
      for (const v1::GraphValue& input : subgraph.inputs()) {
        AddInput(subgraph.id(), input);
      }
    }
    for (const v1::GraphNode& node : graph_.nodes()) AddNode(node);
    for (const v1::Graph::Output& output : graph_.outputs()) {
      std::vector<std::string> lines = {output.original_name()};
      AddConstantLine(output.value(), lines);
      edges_.push_back({output.value(), AddBox(0, lines, kOutputStyle)});
    }
    out_ << kPreamble;
    WriteBoxes();
    WriteEdges();
    out_ << "}\n";
  }

 private:
  struct Source {
    int box;
    const v1::ValueType* type;
  };
  struct Edge {
    absl::string_view value;
    int target;
    // It carries a result of a body to the node that holds the body.
    bool from_body = false;
  };

  int AddBox(uint32_t subgraph, const std::vector<std::string>& lines,
             absl::string_view style) {
    absl::StrAppend(&boxes_[subgraph], "  n", box_count_, " [", Label(lines),
                    style, "];\n");
    return box_count_++;
  }

  void AddInput(uint32_t subgraph, const v1::GraphValue& input) {
    const std::string& name =
        input.original_name().empty() ? input.name() : input.original_name();
    sources_[input.name()] = {AddBox(subgraph, {name}, kInputStyle),
                              &input.type()};
  }

  void AddConstantLine(absl::string_view value,
                       std::vector<std::string>& lines) {
    const auto found = constants_.find(value);
    if (found == constants_.end() || lines.size() > kMaxConstantsShown + 1)
      return;
    lines.push_back(lines.size() > kMaxConstantsShown
                        ? "..."
                        : ConstantLine(*found->second));
  }

  void AddNode(const v1::GraphNode& node) {
    std::vector<std::string> lines = {
        absl::StrCat(node.kind(), " (", node.name(), ")")};
    for (const auto& input : node.inputs())
      AddConstantLine(input.value(), lines);
    const int box =
        AddBox(node.subgraph(), lines, node.unknown() ? kUnknownStyle : "");
    for (const auto& input : node.inputs())
      edges_.push_back({input.value(), box});
    for (const v1::GraphValue& output : node.outputs()) {
      if (!output.name().empty())
        sources_[output.name()] = {box, &output.type()};
    }
    for (const v1::GraphAttribute& attribute : node.attributes()) {
      const std::string title =
          absl::StrCat(node.name(), ": ", attribute.name());
      if (attribute.has_subgraph()) AddBody(attribute.subgraph(), title, box);
      for (const uint32_t id : attribute.subgraphs().values()) {
        AddBody(id, title, box);
      }
    }
  }

  void AddBody(uint32_t id, const std::string& title, int box) {
    const auto found = subgraphs_.find(id);
    if (found == subgraphs_.end()) return;
    absl::StrAppend(&boxes_[id], "  ", Label({title}), ";\n");
    for (const std::string& output : found->second->outputs()) {
      edges_.push_back({output, box, /*from_body=*/true});
    }
  }

  void WriteBoxes() {
    for (const auto& [subgraph, boxes] : boxes_) {
      if (subgraph != 0) out_ << "  subgraph cluster_" << subgraph << " {\n";
      out_ << boxes << (subgraph != 0 ? "  }\n" : "");
    }
  }

  void WriteEdges() {
    for (const Edge& edge : edges_) {
      const auto source = sources_.find(edge.value);
      if (source == sources_.end()) continue;
      out_ << "  n" << source->second.box << " -> n" << edge.target << " ["
           << Label({" " + ValueTypeText(*source->second.type)})
           << (edge.from_body ? ", style=dashed" : "") << "];\n";
    }
  }

  const v1::Graph& graph_;
  std::ostream& out_;
  absl::flat_hash_map<absl::string_view, const v1::GraphConstant*> constants_;
  absl::flat_hash_map<uint32_t, const v1::Subgraph*> subgraphs_;
  absl::flat_hash_map<absl::string_view, Source> sources_;
  // The statements of each subgraph.
  std::map<uint32_t, std::string> boxes_;
  std::vector<Edge> edges_;
  int box_count_ = 0;
};

}  // namespace

void WriteDot(const v1::Graph& graph, std::ostream& out) {
  DotWriter(graph, out).Run();
}

}  // namespace loadstone::cli
