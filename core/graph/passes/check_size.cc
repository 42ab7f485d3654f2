#include <cstdint>
#include <string>

#include "core/base/status.h"
#include "core/graph/ir/walk.h"
#include "core/graph/ir/weights.h"
#include "core/graph/passes/passes.h"

namespace loadstone::graph {
namespace {

// How much larger than the header limit the written graph may be. It has longer
// names than the file, and a type at each value.
constexpr uint64_t kBytesPerHeaderByte = 4;
// The tags and lengths around a name or a dimension.
constexpr uint64_t kItemBytes = 8;

uint64_t WrittenBytes(const Type& type) {
  uint64_t bytes =
      kItemBytes + (type.element ? WrittenBytes(*type.element) : 0);
  if (!type.dims) return bytes;
  for (const Dim& dim : *type.dims) bytes += kItemBytes + dim.symbol().size();
  return bytes;
}

}  // namespace

absl::Status CheckWrittenSize(Job& job, Notes&) {
  const Model& model = job.model;
  uint64_t bytes = 0;
  const auto add = [&](absl::Span<const ValueId> ids, bool with_type) {
    for (const ValueId id : ids) {
      if (id == kAbsent) continue;
      const Value& value = model.values[id];
      bytes += kItemBytes + value.name.size();
      if (with_type) bytes += WrittenBytes(value.shown_type());
    }
  };
  for (const GraphId id : GraphsWithin(model)) {
    const Graph& graph = model.graph(id);
    add(graph.inputs, true);
    add(graph.outputs, true);
    add(graph.captures, false);
    for (const Node& node : graph.nodes) {
      add(node.inputs, false);
      add(node.outputs, true);
    }
  }
  const auto check = [&] {
    return job.context.limits().header_bytes.Check(
        bytes / kBytesPerHeaderByte,
        "the size of the graph with its types and strings written out");
  };
  // Inlined copies of a constant share its strings.
  for (const NamedConstant& named : ListConstants(model)) {
    if (!named.constant->is_strings()) continue;
    for (const std::string& text : named.constant->strings()) {
      bytes += sizeof(std::string) + text.size();
    }
    RETURN_IF_ERROR(check());
  }
  return check();
}

}  // namespace loadstone::graph
