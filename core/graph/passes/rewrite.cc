#include "core/graph/passes/rewrite.h"

#include <utility>

#include "core/graph/ir/schema.h"

namespace loadstone::graph {

ValueId Rewrite::Before(absl::string_view op_type, std::vector<ValueId> inputs,
                        std::vector<Attribute> attributes) {
  Node& added = before.emplace_back(
      MakeNode(op_type, std::move(inputs), model.AddValue()));
  for (Attribute& attribute : attributes) {
    added.Set(attribute.name, std::move(attribute.data));
  }
  return added.outputs[0];
}

void Rewrite::After(size_t slot, absl::string_view op_type,
                    std::vector<ValueId> more) {
  const ValueId output = std::exchange(node.outputs[slot], model.AddValue());
  more.insert(more.begin(), node.outputs[slot]);
  after.push_back(MakeNode(op_type, std::move(more), output));
}

ValueId Rewrite::ScalarLike(float value, ValueId like) {
  const Constant scalar = Constant::Float(value);
  const DataType dtype = model.TypeOf(like).dtype;
  if (IsFloat(dtype)) {
    absl::StatusOr<LazyTensor> cast = scalar.tensor().Cast(dtype);
    if (cast.ok()) return model.AddConstant(Constant(*std::move(cast)));
  }
  return Before("CastLike", {model.AddConstant(scalar), like});
}

void Rewrite::SetInput(size_t slot, ValueId id) {
  if (node.inputs.size() <= slot) node.inputs.resize(slot + 1, kAbsent);
  node.inputs[slot] = id;
}

void Rewrite::MoveInts(absl::string_view attribute, size_t slot,
                       bool required) {
  const absl::Span<const int64_t> values = node.Ints(attribute);
  if (required || !values.empty()) SetInput(slot, Ints(values));
  node.Erase(attribute);
}

bool Rewrite::IsOutputUsed(size_t slot) const {
  const ValueId id = node.output(slot);
  return id != kAbsent && id < std::ssize(uses_) && uses_[id] > 0;
}

Node Rewrite::MakeNode(absl::string_view op_type, std::vector<ValueId> inputs,
                       ValueId output) const {
  Node made{.op_type = std::string(op_type),
            .opset = node.opset,
            .inputs = std::move(inputs),
            .outputs = {output}};
  MakeCurrent(made);
  return made;
}

}  // namespace loadstone::graph
