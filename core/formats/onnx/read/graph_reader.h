#ifndef LOADSTONE_CORE_FORMATS_ONNX_READ_GRAPH_READER_H_
#define LOADSTONE_CORE_FORMATS_ONNX_READ_GRAPH_READER_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "core/formats/onnx/read/tensor_reader.h"
#include "core/formats/onnx/wire/wire_reader.h"
#include "core/graph/passes/normalize.h"

namespace loadstone::onnx {

// Adds an OperatorSetIdProto to `opsets`.
void ReadOpset(WireReader& wire, const Field& field,
               std::map<std::string, int>& opsets);

// Reads graphs and functions into a model whose opsets are set, turning names
// into ids. Undefined and duplicate names become findings; anything worse is
// recorded in the WireReader.
class GraphReader {
 public:
  GraphReader(WireReader& wire, TensorReader& tensors,
              graph::SourceModel& source)
      : wire_(wire), tensors_(tensors), source_(source), model_(source.model) {}

  // Protobuf merges the occurrences of a field, so a graph may come in parts.
  void ReadMainGraph(absl::Span<const Extent> parts);
  void ReadFunction(Extent message);

 private:
  struct Scope;

  void ReadGraphFields(Extent message, Scope& scope);
  void ReadNode(Extent message, Scope& scope);
  graph::Attribute ReadAttributeIn(const Field& field, Scope& scope);
  graph::ValueId Define(std::string name, int64_t definer, Scope& scope);
  std::string DescribeDefiner(int64_t definer, const Scope& scope) const;
  void DefineSources(Scope& scope);
  void ConnectNodes(Scope& scope);
  void ConnectOutputs(Scope& scope);
  int OpsetOf(const graph::Node& node, const Scope& scope);
  // Connects what was read into `scope`, then reads the graphs inside it.
  void Finish(Scope& scope);

  WireReader& wire_;
  TensorReader& tensors_;
  graph::SourceModel& source_;
  graph::Model& model_;
  uint64_t node_count_ = 0;
};

}  // namespace loadstone::onnx

#endif  // LOADSTONE_CORE_FORMATS_ONNX_READ_GRAPH_READER_H_
