#include "core/graph/lower/lowering.h"

#include <bit>
#include <limits>
#include <memory>
#include <utility>
#include <variant>

#include "core/base/text.h"
#include "core/graph/ir/schema.h"

namespace loadstone::graph::lower {
namespace {

// An export declares at least this opset. It chooses one by the nodes'
// signatures, and older ones do not take all the types that the rules use.
constexpr int kLoweredOpset = 21;
// Each is a copy in an export.
constexpr size_t kMaxLayouts = 4;

}  // namespace

std::optional<std::vector<Node>> Lowering::Finish() {
  RefuseWhatWasOverlooked();
  if (refused()) return std::nullopt;
  // The new nodes write the old node's outputs.
  absl::flat_hash_map<ValueId, ValueId> renamed;
  Values results;
  for (int i = 0; i < std::ssize(node_.outputs); ++i) {
    if (!Wants(i)) continue;
    ValueId value = outputs_[i];
    if (!producers_.contains(value) || renamed.contains(value)) {
      value = Op("Identity", {value});
    }
    renamed[value] = node_.outputs[i];
    results.push_back(value);
  }
  // The order in which a rule made its nodes is not used, because compilers
  // differ in the order in which they evaluate arguments.
  std::vector<Node> ordered;
  for (const ValueId value : results) Collect(value, ordered);
  const auto source = std::make_shared<const std::string>(OperatorName(node_));
  for (Node& node : ordered) {
    node.original_name = node_.original_name;
    node.lowered_from = source;
    for (Values* ids : {&node.inputs, &node.outputs}) {
      for (ValueId& id : *ids) {
        if (const auto found = renamed.find(id); found != renamed.end()) {
          id = found->second;
        }
      }
    }
  }
  return ordered;
}

void Lowering::Collect(ValueId value, std::vector<Node>& ordered) {
  const auto found = producers_.find(value);
  if (found == producers_.end()) return;
  Node& node = made_[found->second];
  for (const ValueId output : node.outputs) producers_.erase(output);
  for (const ValueId input : node.inputs) Collect(input, ordered);
  ordered.push_back(std::move(node));
}

void Lowering::RefuseWhatWasOverlooked() {
  for (const Attribute& attribute : node_.attributes) {
    if (read_attributes_.contains(attribute.name)) continue;
    Refuse("attribute ", Quote(attribute.name), " is not supported");
  }
  for (int i = 0; i < input_count(); ++i) {
    if (Has(i) && !read_inputs_.contains(i)) {
      Refuse("input ", i, " is not supported");
    }
  }
  for (int i = 0; i < std::ssize(node_.outputs); ++i) {
    if (Wants(i) && !outputs_.contains(i)) {
      Refuse("output ", i, " is not supported");
    }
  }
}

template <typename T>
const T* Lowering::Find(absl::string_view name) {
  Accept(name);
  const T* found = node_.Find<T>(name);
  if (found == nullptr && node_.Has(name)) {
    Refuse("attribute ", Quote(name), " must be ",
           AttributeKindName(Attribute::Data(T()).index()));
  }
  return found;
}

int64_t Lowering::Int(absl::string_view name, int64_t fallback) {
  const auto* found = Find<int64_t>(name);
  return found ? *found : fallback;
}

bool Lowering::Flag(absl::string_view name, bool fallback) {
  const int64_t value = Int(name, fallback);
  if (value != 0 && value != 1) Refuse(name, " must be 0 or 1");
  return value != 0;
}

int64_t Lowering::Count(absl::string_view name) {
  const int64_t count = Int(name, 0);
  if (count > 0 && count <= std::numeric_limits<int32_t>::max()) return count;
  Refuse(name, " is missing or out of range");
  return 1;
}

float Lowering::Float(absl::string_view name, std::optional<float> fallback) {
  if (const auto* found = Find<float>(name)) return *found;
  if (!fallback) Refuse("attribute ", Quote(name), " is missing");
  return fallback.value_or(0);
}

std::string Lowering::String(absl::string_view name,
                             absl::string_view fallback) {
  const auto* found = Find<std::string>(name);
  return found ? *found : std::string(fallback);
}

Integers Lowering::Ints(absl::string_view name) {
  const auto* found = Find<Integers>(name);
  return found ? *found : Integers();
}

std::vector<float> Lowering::Floats(absl::string_view name) {
  const auto* found = Find<std::vector<float>>(name);
  return found ? *found : std::vector<float>();
}

void Lowering::Expect(absl::string_view name, int64_t usual) {
  const int64_t value = Int(name, usual);
  if (value != usual) Refuse(name, "=", value, " is not supported");
}

Attributes Lowering::Forward(absl::Span<const absl::string_view> names) {
  Attributes attributes;
  for (const absl::string_view name : names) {
    Accept(name);
    if (const Attribute* found = node_.FindAttribute(name)) {
      attributes.push_back(*found);
    }
  }
  return attributes;
}

ValueId Lowering::Input(int input) {
  if (!Has(input)) Refuse("input ", input, " is missing");
  return Optional(input);
}

ValueId Lowering::Optional(int input) {
  read_inputs_.insert(input);
  return node_.input(input);
}

DataType Lowering::ElementType(int input) {
  const DataType dtype = model_.TypeOf(Input(input)).dtype;
  if (dtype != DATA_TYPE_UNSPECIFIED && dtype != DATA_TYPE_STRING) return dtype;
  Refuse("input ", input, " is not known to hold numbers");
  return DATA_TYPE_F32;
}

int Lowering::Rank(int input) {
  const int rank = model_.TypeOf(Input(input)).rank();
  if (rank >= 0) return rank;
  Refuse("input ", input, " has an unknown rank");
  return 0;
}

int64_t Lowering::KnownExtent(int input, int axis) {
  const Type& type = model_.TypeOf(Input(input));
  return axis < type.rank() ? (*type.dims)[axis].number() : -1;
}

int64_t Lowering::FixedExtent(int input, int axis) {
  const int64_t extent = axis < Rank(input) ? KnownExtent(input, axis) : -1;
  if (extent > 0 && extent <= std::numeric_limits<int32_t>::max())
    return extent;
  Refuse("axis ", axis, " of input ", input, " needs a fixed extent");
  return 1;
}

const LazyTensor* Lowering::Weights(int input) {
  const Constant* constant = model_.FindConstant(Input(input));
  if (constant && !constant->is_strings()) return &constant->tensor();
  Refuse("input ", input, " must be an initializer");
  return nullptr;
}

ValueId Lowering::Op(absl::string_view op_type, Values inputs,
                     Attributes attributes) {
  return Op(1, op_type, std::move(inputs), std::move(attributes))[0];
}

Values Lowering::Op(int count, absl::string_view op_type, Values inputs,
                    Attributes attributes) {
  while (!inputs.empty() && inputs.back() == kAbsent) inputs.pop_back();
  Node made{.op_type = std::string(op_type),
            .opset = kLoweredOpset,
            .inputs = std::move(inputs),
            .attributes = std::move(attributes)};
  for (int i = 0; i < count; ++i) {
    made.outputs.push_back(model_.AddValue());
    producers_[made.outputs.back()] = made_.size();
  }
  MakeCurrent(made);
  CheckSignature(made);
  return made_.emplace_back(std::move(made)).outputs;
}

// Forwarded attributes come from the file unchecked.
void Lowering::CheckSignature(const Node& made) {
  for (const AttributeSpec& spec : made.schema->attributes) {
    const Attribute* given = made.FindAttribute(spec.name);
    if (given ? given->data.index() != spec.kind : spec.required) {
      Refuse("attribute ", Quote(spec.name), " must be ",
             AttributeKindName(spec.kind));
    }
  }
}

ValueId Lowering::List(const Integers& values) {
  return Add(Constant::Ints(values));
}

ValueId Lowering::Scalar(int64_t value) { return Add(Constant::Int(value)); }

ValueId Lowering::Scalar(float value, DataType dtype) {
  const Constant& number =
      constants_.floats
          .try_emplace(std::bit_cast<uint32_t>(value), Constant::Float(value))
          .first->second;
  absl::StatusOr<LazyTensor> cast = number.tensor().Cast(dtype);
  if (cast.ok()) return Add(Constant(*std::move(cast)));
  Refuse("the type ", DataTypeName(dtype), " is not supported");
  return kAbsent;
}

ValueId Lowering::Add(Constant constant) {
  const ValueId id = model_.AddConstant(std::move(constant));
  model_.values[id].is_literal = true;
  return id;
}

ValueId Lowering::Derive(
    int input, Integers layout,
    absl::FunctionRef<absl::StatusOr<LazyTensor>(const LazyTensor&)> make) {
  const LazyTensor* source = Weights(input);
  if (source == nullptr) return kAbsent;
  auto& made = constants_.derived[*source];
  for (const auto& [known, id] : made) {
    if (known == layout) return id;
  }
  if (made.size() == kMaxLayouts) {
    Refuse("other nodes read input ", input, " in ", kMaxLayouts,
           " other layouts already");
    return kAbsent;
  }
  absl::StatusOr<LazyTensor> tensor = make(*source);
  if (!tensor.ok()) {
    Refuse("input ", input, " does not fit: ", tensor.status().message());
    return kAbsent;
  }
  const ValueId id = model_.AddConstant(Constant(*std::move(tensor)));
  model_.values[id].original_name = model_.values[Input(input)].original_name;
  // Floats that come from integers are not to be trained.
  model_.values[id].is_literal =
      !IsFloat(source->dtype()) && IsFloat(model_.FindConstant(id)->dtype());
  made.emplace_back(std::move(layout), id);
  return id;
}

ValueId Lowering::Cast(ValueId x, DataType from, DataType to) {
  if (from == to) return x;
  return Op("Cast", {x}, {{"to", int64_t{ToOnnxType(to)}}});
}

ValueId Lowering::Reshape(ValueId x, const Integers& shape) {
  return Op("Reshape", {x, List(shape)});
}

ValueId Lowering::Unsqueeze(ValueId x, const Integers& axes) {
  return Op("Unsqueeze", {x, List(axes)});
}

ValueId Lowering::Transpose(ValueId x, Integers axes) {
  return Op("Transpose", {x}, {{"perm", std::move(axes)}});
}

ValueId Lowering::AddOptional(ValueId x, int input) {
  return Has(input) ? Op("Add", {x, Input(input)}) : x;
}

ValueId Lowering::Slice(ValueId x, int64_t axis, ValueId start, ValueId end) {
  return Op("Slice", {x, start, end, List({axis})});
}

ValueId Lowering::Extent(ValueId x, int64_t axis) {
  return Op("Shape", {x}, {{"start", axis}, {"end", axis + 1}});
}

ValueId Lowering::Places(ValueId count) {
  return Op("Range", {Scalar(0), Op("Squeeze", {count, List({0})}), Scalar(1)});
}

bool Lowering::Wants(int output) const {
  const ValueId id = node_.output(output);
  return id != kAbsent && uses_[id] > 0;
}

void Lowering::Output(ValueId value, int output) { outputs_[output] = value; }

}  // namespace loadstone::graph::lower
