#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "core/base/heap_meter.h"
#include "core/base/status.h"
#include "core/graph/passes/editing.h"
#include "core/graph/passes/simplify_shapes.h"

namespace loadstone::graph {
namespace {

// Each extent of a rebuilt list may take a node, so longer lists stay.
constexpr size_t kMaxRebuiltExtents = 16;
// About what a new node takes, with its values.
constexpr uint64_t kBytesPerExtentNode = 2048;

// Where an integer can be had at run time.
struct ExtentSource {
  ValueId value;
  // The axis of `value` that has it as its extent. None if it is the only
  // element of `value`.
  std::optional<int64_t> axis;
  // Whether it follows from the extents of the inputs alone.
  bool from_inputs;
};

// Whether an operator only picks and arranges the elements of its inputs.
bool OnlyArranges(absl::string_view op) {
  constexpr absl::string_view kOperators[] = {"Cast",      "Concat", "Gather",
                                              "Reshape",   "Slice",  "Squeeze",
                                              "Unsqueeze", "Where"};
  return absl::c_linear_search(kOperators, op);
}

// A source that follows from the inputs serves the whole graph. Any other is
// replaced each time that the graph reads or computes its integer again, so
// that no layer comes to depend on a tensor inside an earlier one.
//
// Every use gets nodes of its own, for MergeEqualNodes() to merge.
class ExtentRebuilder {
 public:
  ExtentRebuilder(Job& job, const ExactFacts& facts, Notes& changes)
      : job_(job), model_(job.model), facts_(facts), changes_(changes) {}

  absl::Status Run() {
    for (const ValueId id : model_.main().inputs) {
      OfferExtentsOf(id, /*from_inputs=*/true);
    }
    for (Node& node : std::exchange(model_.main().nodes, {})) {
      // The list of nodes may double, and each new node copies this one's name.
      const size_t spare = nodes_.capacity() - nodes_.size();
      RETURN_IF_ERROR(ExpectMemory(
          (spare > kMaxRebuiltExtents ? 0 : 2 * nodes_.size() * sizeof(Node)) +
              kMaxRebuiltExtents *
                  (kBytesPerExtentNode + node.original_name.size()),
          job_.context));
      replacements_.Apply(node.inputs);
      if (!Rebuild(node)) nodes_.push_back(std::move(node));
    }
    model_.main().nodes = std::move(nodes_);
    replacements_.ApplyEverywhere(model_);
    return absl::OkStatus();
  }

 private:
  void Offer(const ops::Expr& integer, const ExtentSource& source) {
    if (integer.number()) return;
    ExtentSource& known =
        sources_.try_emplace(facts_.Key(integer), source).first->second;
    if (!known.from_inputs) known = source;
  }

  void OfferExtentsOf(ValueId tensor, bool from_inputs) {
    const std::optional<ops::Extents>& dims = facts_.Of(tensor).dims;
    for (int64_t axis = 0; dims && axis < std::ssize(*dims); ++axis) {
      Offer((*dims)[axis], {tensor, axis, from_inputs});
    }
  }

  const ExtentSource* SourceOf(const ops::Expr& integer) const {
    const auto found = sources_.find(facts_.Key(integer));
    return found == sources_.end() ? nullptr : &found->second;
  }

  // The elements of a node's only output, if that is a scalar or a short list
  // of I64 and all are known.
  std::optional<ops::Extents> ExtentsFrom(const Node& node) const {
    const ops::Fact& fact = facts_.Of(node.output(0));
    if (node.outputs.size() != 1 || fact.dtype != DATA_TYPE_I64 || !fact.dims ||
        fact.dims->size() > 1 || node.op() == "Constant") {
      return std::nullopt;
    }
    std::optional<ops::Extents> extents = facts_.Integers(node.outputs[0]);
    if (!extents || extents->size() > kMaxRebuiltExtents ||
        !absl::c_all_of(
            *extents, [](const ops::Expr& extent) { return extent.known(); })) {
      return std::nullopt;
    }
    return extents;
  }

  // Returns whether other nodes have taken the place of `node`.
  bool Rebuild(const Node& node) {
    const std::optional<ops::Extents> extents = ExtentsFrom(node);
    if (!extents) return false;
    const ValueId output = node.outputs[0];
    if (node.op() == "Shape") {
      OfferExtentsOf(node.inputs[0], /*from_inputs=*/false);
    }
    bool available = true;
    bool from_inputs = true;
    for (const ops::Expr& extent : *extents) {
      if (extent.number()) continue;
      const ExtentSource* source = SourceOf(extent);
      available &= source != nullptr;
      from_inputs &= source != nullptr && source->from_inputs;
    }
    if (!from_inputs && !(available && OnlyArranges(node.op()))) {
      if (node.op() != "Shape") OfferResult(node, *extents);
      return false;
    }
    const bool scalar = facts_.Of(output).dims->empty();
    const ValueId built = scalar ? BuildScalar(node, extents->front())
                                 : BuildList(node, *extents);
    if (from_inputs) from_inputs_.insert(built);
    replacements_.Add(output, built);
    changes_.AddLazily([&] {
      return absl::StrCat("rebuilt the extents of ", Describe(model_, node));
    });
    return true;
  }

  void OfferResult(const Node& node, const ops::Extents& extents) {
    const bool from_inputs = absl::c_all_of(node.inputs, [&](ValueId id) {
      return id == kAbsent || model_.FindConstant(id) ||
             from_inputs_.contains(id);
    });
    if (from_inputs) from_inputs_.insert(node.outputs[0]);
    if (extents.size() == 1) {
      Offer(extents[0], {node.outputs[0], std::nullopt, from_inputs});
      return;
    }
    for (const ops::Expr& extent : extents) {
      const ExtentSource* source = SourceOf(extent);
      if (source && !source->from_inputs) sources_.erase(facts_.Key(extent));
    }
  }

  // The new node, which lasts until the next is added.
  Node& Add(const Node& origin, absl::string_view op_type,
            std::vector<ValueId> inputs, Dims dims) {
    const ValueId output =
        model_.AddValue({.type = Type::Tensor(DATA_TYPE_I64, std::move(dims))});
    return nodes_.emplace_back(
        NodeLike(origin, op_type, std::move(inputs), output));
  }

  ValueId Literal(const Shape& numbers) {
    return AddLiteral(model_, Constant::Ints(numbers));
  }

  bool IsScalar(const ExtentSource& source) const {
    return !source.axis && facts_.Of(source.value).dims->empty();
  }

  ValueId ReadExtents(const Node& origin, const ExtentSource& first,
                      int64_t count) {
    Node& shape = Add(origin, "Shape", {first.value}, {Dim(count)});
    shape.Set("start", *first.axis);
    shape.Set("end", *first.axis + count);
    return shape.outputs[0];
  }

  ValueId BuildListOfOne(const Node& origin, const ExtentSource& source) {
    if (source.axis) return ReadExtents(origin, source, 1);
    if (!IsScalar(source)) return source.value;
    return Add(origin, "Unsqueeze", {source.value, Literal({0})}, {Dim(1)})
        .outputs[0];
  }

  ValueId BuildScalar(const Node& origin, const ops::Expr& extent) {
    if (extent.number()) return AddLiteral(model_, Constant::Int(extent.low()));
    const ExtentSource& source = *SourceOf(extent);
    if (IsScalar(source)) return source.value;
    const ValueId list = BuildListOfOne(origin, source);
    return Add(origin, "Squeeze", {list, Literal({0})}, {}).outputs[0];
  }

  // The source of the first extent, if the others follow it in one shape.
  const ExtentSource* SourceOfAll(const ops::Extents& extents) const {
    if (extents.empty() || extents[0].number()) return nullptr;
    const ExtentSource* first = SourceOf(extents[0]);
    if (!first->axis) return nullptr;
    const ops::Extents& dims = *facts_.Of(first->value).dims;
    if (*first->axis + extents.size() > dims.size()) return nullptr;
    const auto start = dims.begin() + *first->axis;
    return facts_.AreEqual(extents,
                           ops::Extents(start, start + std::ssize(extents)))
               ? first
               : nullptr;
  }

  ValueId BuildList(const Node& origin, const ops::Extents& extents) {
    if (const ExtentSource* first = SourceOfAll(extents)) {
      return ReadExtents(origin, *first, std::ssize(extents));
    }
    std::vector<ValueId> parts;
    Shape numbers;
    for (const ops::Expr& extent : extents) {
      if (extent.number()) {
        numbers.push_back(extent.low());
        continue;
      }
      if (!numbers.empty()) parts.push_back(Literal(numbers));
      numbers.clear();
      parts.push_back(BuildListOfOne(origin, *SourceOf(extent)));
    }
    if (!numbers.empty() || parts.empty()) parts.push_back(Literal(numbers));
    if (parts.size() == 1) return parts[0];
    Node& joined =
        Add(origin, "Concat", std::move(parts), {Dim(std::ssize(extents))});
    joined.Set("axis", int64_t{0});
    return joined.outputs[0];
  }

  Job& job_;
  Model& model_;
  const ExactFacts& facts_;
  Notes& changes_;
  std::vector<Node> nodes_;
  Replacements replacements_;
  // By ExactFacts::Key().
  absl::flat_hash_map<std::string, ExtentSource> sources_;
  // The values that are computed from the extents of the inputs alone.
  absl::flat_hash_set<ValueId> from_inputs_;
};

}  // namespace

absl::Status RebuildExtents(Job& job, const ExactFacts& facts, Notes& changes) {
  return ExtentRebuilder(job, facts, changes).Run();
}

}  // namespace loadstone::graph
