#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/graph/ir/walk.h"
#include "core/graph/passes/passes.h"

namespace loadstone::graph {
namespace {

// The attribute has been checked against the schema.
Constant ValueOf(const Attribute::Data& data) {
  if (const auto* one = std::get_if<int64_t>(&data)) return Constant::Int(*one);
  if (const auto* one = std::get_if<float>(&data)) return Constant::Float(*one);
  if (const auto* one = std::get_if<std::string>(&data)) {
    return Constant({*one}, {});
  }
  if (const auto* many = std::get_if<std::vector<int64_t>>(&data)) {
    return Constant::Ints(*many);
  }
  if (const auto* many = std::get_if<std::vector<float>>(&data)) {
    return Constant::Floats(*many);
  }
  if (const auto* many = std::get_if<std::vector<std::string>>(&data)) {
    return Constant(*many, {std::ssize(*many)});
  }
  return std::get<Constant>(data);
}

}  // namespace

absl::Status LiftConstants(Job& job, Notes& changes) {
  Model& model = job.model;
  for (const GraphId id : GraphsWithin(model)) {
    std::erase_if(model.graph(id).nodes, [&](const Node& node) {
      if (node.op() != "Constant") return false;
      Value& value = model.values[node.outputs[0]];
      value.constant = ValueOf(node.attributes[0].data);
      value.is_literal = true;
      value.type = value.constant->type();
      changes.Add(absl::StrCat("lifted ", Describe(model, node)));
      return true;
    });
  }
  return absl::OkStatus();
}

}  // namespace loadstone::graph
