#include "core/graph/ir/weights.h"

#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/graph/ir/names.h"
#include "core/graph/ir/walk.h"

namespace loadstone::graph {

std::vector<ValueId> UsedConstants(const Model& model, GraphId root) {
  std::vector<ValueId> constants;
  absl::flat_hash_set<ValueId> seen;
  const auto use = [&](absl::Span<const ValueId> ids) {
    for (const ValueId id : ids) {
      if (model.FindConstant(id) && seen.insert(id).second) {
        constants.push_back(id);
      }
    }
  };
  for (const GraphId id : GraphsWithin(model, root)) {
    for (const Node& node : model.graph(id).nodes) use(node.inputs);
    use(model.graph(id).outputs);
  }
  return constants;
}

std::vector<NamedConstant> ListConstants(const Model& model) {
  std::vector<NamedConstant> constants;
  UniqueNames names;
  for (const ValueId id : UsedConstants(model)) {
    const Value& value = model.values[id];
    // Values' names are unique, and only a dotted one can be an attribute's.
    if (absl::StrContains(value.name, '.')) names.Claim(value.name);
    constants.push_back({value.name, value.original_name, &*value.constant});
  }
  ForEachNode(model, [&](const Node& node) {
    for (const Attribute& attribute : node.attributes) {
      const auto add = [&](const Constant& constant) {
        constants.push_back(
            {names.Claim(absl::StrCat(node.name, ".", AsUtf8(attribute.name))),
             "", &constant});
      };
      if (const auto* one = std::get_if<Constant>(&attribute.data)) add(*one);
      if (const auto* many =
              std::get_if<std::vector<Constant>>(&attribute.data)) {
        for (const Constant& constant : *many) add(constant);
      }
    }
  });
  return constants;
}

Checkpoint ToCheckpoint(const Model& model,
                        absl::Span<const NamedConstant> constants) {
  Checkpoint checkpoint{.format = "onnx"};
  for (const NamedConstant& named : constants) {
    NamedTensor tensor{.name = named.name};
    if (!named.original_name.empty()) {
      tensor.source_names.push_back(AsUtf8(named.original_name));
    }
    if (named.constant->is_strings()) {
      tensor.unsupported_reason =
          "it holds strings, which only GetGraph can give";
    } else {
      tensor.tensor = named.constant->tensor();
    }
    checkpoint.tensors.push_back(std::move(tensor));
  }
  for (const auto& [key, value] : model.metadata) {
    checkpoint.metadata[AsUtf8(key)] = AsUtf8(value);
  }
  return checkpoint;
}

}  // namespace loadstone::graph
