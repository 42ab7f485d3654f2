#ifndef LOADSTONE_CORE_FORMATS_ONNX_WRITE_GRAPH_WRITER_H_
#define LOADSTONE_CORE_FORMATS_ONNX_WRITE_GRAPH_WRITER_H_

#include <map>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/formats/onnx/wire/wire_writer.h"
#include "core/formats/onnx/write/value_writer.h"
#include "core/graph/ir/ir.h"
#include "core/graph/ir/names.h"

namespace loadstone::onnx {

// Adds an OperatorSetIdProto for each of `opsets` as field `number`.
void AddOpsets(int number, const std::map<std::string, int>& opsets,
               Message& message);

// Writes a normalised model's graphs and functions as standard ONNX.
class GraphWriter {
 public:
  GraphWriter(const graph::Model& model, int opset, TensorWriter& tensors);

  // Its inputs and outputs have the file's names.
  Message WriteMainGraph();
  Message WriteFunction(const graph::Function& function);

 private:
  const std::string& NameOf(graph::ValueId id);
  graph::Type OutputType(size_t index) const;
  void PlaceConstants(graph::GraphId root);
  void AddInitializers(graph::GraphId id, Message& message);
  void AddNodes(const graph::Graph& graph, int number, Message& message);
  void AddLinear(const graph::Node& node, int number, Message& message);
  void AddTrimmedPool(const graph::Node& node, int number, Message& message);
  void AddValueInfos(const graph::Graph& graph, Message& message);
  Message WriteNode(const graph::Node& node);
  Message WriteSubgraph(graph::GraphId id);
  Message WriteAttribute(const graph::Attribute& attribute);

  const graph::Model& model_;
  const int opset_;
  TensorWriter& tensors_;
  const std::vector<int> uses_;
  // By id. Empty until the value is first written.
  std::vector<std::string> names_;
  // The constants that each graph declares.
  absl::flat_hash_map<graph::GraphId, std::vector<graph::ValueId>> constants_;
  graph::UniqueNames taken_;
  graph::UniqueNames node_names_;
};

}  // namespace loadstone::onnx

#endif  // LOADSTONE_CORE_FORMATS_ONNX_WRITE_GRAPH_WRITER_H_
