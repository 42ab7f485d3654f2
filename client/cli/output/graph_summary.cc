#include <algorithm>
#include <iostream>
#include <map>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "client/cli/output/graph_text.h"
#include "client/cli/output/output.h"
#include "core/base/text.h"

namespace loadstone::cli {
namespace {

using Rows = std::vector<std::vector<std::string>>;

std::string ElementText(v1::DataType dtype) {
  if (dtype == v1::DATA_TYPE_UNSPECIFIED) return "?";
  return std::string(absl::StripPrefix(v1::DataType_Name(dtype), "DATA_TYPE_"));
}

void AppendDimension(std::string* text, const v1::ValueType::Dimension& dim) {
  if (dim.has_size()) {
    absl::StrAppend(text, dim.size());
  } else {
    absl::StrAppend(text, dim.has_symbol() ? dim.symbol() : "?");
  }
}

std::string TensorText(const v1::ValueType::Tensor& tensor) {
  return absl::StrCat(
      ElementText(tensor.dtype()), " [",
      tensor.has_shape()
          ? absl::StrJoin(tensor.shape().dimensions(), ", ", AppendDimension)
          : "...",
      "]");
}

void PrintSection(absl::string_view title, absl::string_view alignment,
                  Rows rows) {
  if (rows.empty()) return;
  std::cout << '\n' << title << '\n';
  // An empty first column indents the rest.
  for (auto& row : rows) row.insert(row.begin(), "");
  PrintTable(absl::StrCat("l", alignment), std::move(rows));
}

Rows InputRows(
    const google::protobuf::RepeatedPtrField<v1::GraphValue>& inputs) {
  Rows rows;
  for (const v1::GraphValue& input : inputs) {
    rows.push_back(
        {input.original_name(), ValueTypeText(input.type()), input.name()});
  }
  return rows;
}

Rows OutputRows(const v1::Graph& graph) {
  Rows rows;
  for (const v1::Graph::Output& output : graph.outputs()) {
    rows.push_back(
        {output.original_name(), ValueTypeText(output.type()), output.value()});
  }
  return rows;
}

// The commonest first.
Rows OperatorRows(const v1::Graph& graph, bool unknown) {
  std::map<std::string, uint64_t> counts;
  for (const v1::GraphNode& node : graph.nodes()) {
    if (node.unknown() != unknown) continue;
    ++counts[node.domain().empty()
                 ? node.kind()
                 : absl::StrCat(node.domain(), ".", node.kind())];
  }
  std::vector<std::pair<std::string, uint64_t>> sorted(counts.begin(),
                                                       counts.end());
  std::sort(sorted.begin(), sorted.end(), [](const auto& a, const auto& b) {
    return std::tie(b.second, a.first) < std::tie(a.second, b.first);
  });
  Rows rows;
  for (const auto& [kind, count] : sorted) {
    rows.push_back({kind, CountText(count)});
  }
  return rows;
}

Rows PassRows(const v1::Graph& graph) {
  Rows rows;
  for (const v1::GraphPass& pass : graph.passes()) {
    rows.push_back(
        {pass.name(),
         pass.disabled() ? "off" : CountText(pass.change_count(), "change")});
  }
  return rows;
}

void PrintTotals(const v1::Graph& graph) {
  uint64_t parameters = 0;
  uint64_t bytes = 0;
  for (const v1::GraphConstant& constant : graph.constants()) {
    uint64_t elements = 1;
    for (const int64_t extent : constant.shape()) elements *= extent;
    parameters += elements;
    bytes += constant.size_bytes();
  }
  std::cout << CountText(graph.nodes_size(), "node") << ", "
            << CountText(parameters, "parameter") << " in "
            << CountText(graph.constants_size(), "constant") << " ("
            << SizeText(bytes) << ")\n";
}

void PrintOrigin(const v1::Graph& graph) {
  std::vector<std::string> parts;
  for (const v1::Graph::Opset& opset : graph.source_opsets()) {
    parts.push_back(
        absl::StrCat(opset.domain().empty() ? "opset" : opset.domain(), " ",
                     opset.version()));
  }
  if (!graph.producer_name().empty()) {
    parts.push_back(absl::StrCat("written by ", graph.producer_name(), " ",
                                 graph.producer_version()));
  }
  std::cout << Printable(absl::StrJoin(parts, ", ")) << '\n';
}

}  // namespace

std::string ValueTypeText(const v1::ValueType& type) {
  switch (type.kind_case()) {
    case v1::ValueType::kTensor:
      return TensorText(type.tensor());
    case v1::ValueType::kSparseTensor:
      return "sparse " + TensorText(type.sparse_tensor());
    case v1::ValueType::kSequence:
      return "sequence of " + ValueTypeText(type.sequence());
    case v1::ValueType::kOptional:
      return "optional " + ValueTypeText(type.optional());
    case v1::ValueType::kMap:
      return absl::StrCat("map of ", ElementText(type.map().key()), " to ",
                          ValueTypeText(type.map().value()));
    case v1::ValueType::KIND_NOT_SET:
      break;
  }
  return "?";
}

std::string ConstantTypeText(const v1::GraphConstant& constant) {
  return absl::StrCat(ElementText(constant.dtype()), " [",
                      absl::StrJoin(constant.shape(), ", "), "]");
}

void PrintGraphSummary(const v1::Graph& graph) {
  PrintOrigin(graph);
  PrintTotals(graph);
  PrintSection("Inputs", "lll", InputRows(graph.inputs()));
  PrintSection("Unused inputs, removed", "lll",
               InputRows(graph.unused_inputs()));
  PrintSection("Outputs", "lll", OutputRows(graph));
  PrintSection("Operators", "lr", OperatorRows(graph, /*unknown=*/false));
  PrintSection("Unknown operators", "lr",
               OperatorRows(graph, /*unknown=*/true));
  PrintSection("Passes", "ll", PassRows(graph));
}

}  // namespace loadstone::cli
