#include "core/graph/ir/ir.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/text.h"
#include "core/graph/ir/schema.h"

namespace loadstone::graph {
namespace {

template <typename T>
absl::Span<const T> ListOf(const Node& node, absl::string_view attribute) {
  const auto* list = node.Find<std::vector<T>>(attribute);
  return list ? absl::MakeConstSpan(*list) : absl::Span<const T>();
}

}  // namespace

const Attribute* Node::FindAttribute(absl::string_view attribute) const {
  for (const Attribute& candidate : attributes) {
    if (candidate.name == attribute) return &candidate;
  }
  return schema ? schema->FindDefault(attribute) : nullptr;
}

int64_t Node::Int(absl::string_view attribute, int64_t fallback) const {
  const auto* found = Find<int64_t>(attribute);
  return found ? *found : fallback;
}

float Node::Float(absl::string_view attribute, float fallback) const {
  const auto* found = Find<float>(attribute);
  return found ? *found : fallback;
}

absl::string_view Node::String(absl::string_view attribute,
                               absl::string_view fallback) const {
  const auto* found = Find<std::string>(attribute);
  return found ? absl::string_view(*found) : fallback;
}

absl::Span<const int64_t> Node::Ints(absl::string_view attribute) const {
  return ListOf<int64_t>(*this, attribute);
}

absl::Span<const float> Node::Floats(absl::string_view attribute) const {
  return ListOf<float>(*this, attribute);
}

absl::Span<const std::string> Node::Strings(absl::string_view attribute) const {
  return ListOf<std::string>(*this, attribute);
}

void Node::Set(absl::string_view attribute, Attribute::Data data) {
  for (Attribute& candidate : attributes) {
    if (candidate.name == attribute) {
      candidate.data = std::move(data);
      return;
    }
  }
  attributes.push_back({std::string(attribute), std::move(data)});
}

void Node::Erase(absl::string_view attribute) {
  std::erase_if(attributes, [&](const Attribute& candidate) {
    return candidate.name == attribute;
  });
}

std::vector<GraphId> Node::Subgraphs() const {
  std::vector<GraphId> ids;
  for (const Attribute& attribute : attributes) {
    if (const auto* one = std::get_if<GraphId>(&attribute.data)) {
      ids.push_back(*one);
    } else if (const auto* many =
                   std::get_if<std::vector<GraphId>>(&attribute.data)) {
      ids.insert(ids.end(), many->begin(), many->end());
    }
  }
  return ids;
}

ValueId Model::AddValue(Value value) {
  values.push_back(std::move(value));
  return static_cast<ValueId>(values.size() - 1);
}

ValueId Model::AddConstant(Constant constant) {
  Type type = constant.type();
  return AddValue({.type = std::move(type), .constant = std::move(constant)});
}

GraphId Model::AddGraph() {
  graphs.emplace_back();
  return static_cast<GraphId>(graphs.size() - 1);
}

const Constant* Model::FindConstant(ValueId id) const {
  return id != kAbsent && values[id].constant ? &*values[id].constant : nullptr;
}

const Type& Model::TypeOf(ValueId id) const {
  static const Type* const kUnknown = new Type;
  return id == kAbsent ? *kUnknown : values[id].type;
}

std::string Kind(const Node& node) {
  return node.spatial_rank == 0
             ? node.op_type
             : absl::StrCat(node.op_type, node.spatial_rank, "d");
}

std::string OperatorName(const Node& node) {
  return absl::StrCat(node.domain, node.domain.empty() ? "" : ".",
                      node.op_type);
}

std::string Describe(const Model& model, const Node& node) {
  const std::string op = Abbreviate(Printable(node.op_type), 64);
  if (!node.original_name.empty()) {
    return absl::StrCat(op, " node ", Quote(node.original_name));
  }
  // Bounded, because a node may be described once for each of its faults.
  constexpr size_t kOutputsTried = 8;
  for (const ValueId id :
       absl::MakeSpan(node.outputs).subspan(0, kOutputsTried)) {
    if (id == kAbsent || model.values[id].original_name.empty()) continue;
    return absl::StrCat("the ", op, " node that writes ",
                        Quote(model.values[id].original_name));
  }
  return absl::StrCat("an unnamed ", op, " node");
}

}  // namespace loadstone::graph
