#include "core/graph/passes/upgrade_meanings.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "core/graph/ir/schema.h"
#include "core/tensor/fill.h"

namespace loadstone::graph {
namespace {

// Appends `count` unit axes to the second input, which has `rank` axes.
void PadSecondInput(Rewrite& rewrite, int64_t rank, int64_t count) {
  if (count <= 0) return;
  std::vector<int64_t> axes(count);
  std::iota(axes.begin(), axes.end(), rank);
  rewrite.node.inputs[1] =
      rewrite.Before("Unsqueeze", {rewrite.node.inputs[1], rewrite.Ints(axes)});
}

// (x - mean) / sqrt(variance + epsilon) * scale + bias, all broadcast.
void SpellOutBatchNorm(Rewrite& rewrite) {
  Node& node = rewrite.node;
  const std::vector<ValueId> in = node.inputs;
  const ValueId epsilon = rewrite.ScalarLike(node.Float("epsilon"), in[0]);
  const ValueId deviation =
      rewrite.Before("Sqrt", {rewrite.Before("Add", {in[4], epsilon})});
  const ValueId normal =
      rewrite.Before("Div", {rewrite.Before("Sub", {in[0], in[3]}), deviation});
  node.op_type = "Add";
  node.inputs = {rewrite.Before("Mul", {normal, in[1]}), in[2]};
  node.attributes.clear();
}

// The type of one element of a batch.
Type WithoutFirstAxis(Type type) {
  if (type.rank() > 0) type.dims->erase(type.dims->begin());
  return type;
}

struct ScaleDirections {
  bool may_shrink = true;
  bool may_grow = true;
};

ScaleDirections DirectionsOf(const Constant* scales, const Context& context) {
  if (scales == nullptr || scales->dtype() != DATA_TYPE_F32 ||
      scales->tensor().element_count() > context.limits().rank.value) {
    return {};
  }
  const absl::StatusOr<std::string> bytes =
      FillString(scales->tensor(), context);
  if (!bytes.ok()) return {};
  ScaleDirections directions{false, false};
  for (size_t i = 0; i < bytes->size(); i += sizeof(float)) {
    float scale = 0;
    std::memcpy(&scale, bytes->data() + i, sizeof(scale));
    directions.may_shrink |= scale < 1;
    directions.may_grow |= scale > 1;
  }
  return directions;
}

}  // namespace

void UpgradeBroadcast(Rewrite& rewrite) {
  Node& node = rewrite.node;
  if (node.Int("broadcast") != 0 && node.Has("axis")) {
    const int full = rewrite.InputType(0).rank();
    const int part = rewrite.InputType(1).rank();
    const int64_t axis = node.Int("axis");
    if (full < 0 || part < 0 || axis < -full || axis > full) {
      return rewrite.Refuse("its operands' ranks are unknown or lack its axis");
    }
    PadSecondInput(rewrite, part,
                   full - (axis < 0 ? axis + full : axis) - part);
  }
  node.Erase("broadcast");
  node.Erase("axis");
}

void UpgradePRelu(Rewrite& rewrite) {
  const Type& slope = rewrite.InputType(1);
  const int rank = rewrite.InputType(0).rank();
  if (slope.rank() < 0 || rank < 0) {
    return rewrite.Refuse("its operands' ranks are unknown");
  }
  if (slope.rank() == 1) PadSecondInput(rewrite, 1, rank - 2);
}

void UpgradeBatchNorm(Rewrite& rewrite) {
  Node& node = rewrite.node;
  const bool training =
      std::any_of(node.outputs.begin() + 1, node.outputs.end(),
                  [](ValueId id) { return id != kAbsent; });
  const bool per_element =
      node.Int("spatial", 1) == 0 && rewrite.InputType(1).rank() != 1;
  if (rewrite.IsOutputUsed(3) || rewrite.IsOutputUsed(4) ||
      (training && per_element)) {
    return rewrite.Refuse("later opsets lack the statistics that it gives");
  }
  node.outputs.resize(training ? 3 : 1, kAbsent);
  if (per_element) return SpellOutBatchNorm(rewrite);
  for (ValueId& output : node.outputs) {
    if (output == kAbsent) output = rewrite.model.AddValue();
  }
  node.Erase("is_test");
  node.Erase("spatial");
  node.Set("training_mode", int64_t{training});
}

// The node becomes a Scan over the batch whose body is the Scan over time.
void UpgradeScan(Rewrite& rewrite) {
  Node& node = rewrite.node;
  Model& model = rewrite.model;
  if (node.inputs[0] != kAbsent) {
    return rewrite.Refuse("later opsets have no sequence lengths");
  }
  node.inputs.erase(node.inputs.begin());
  Node inner{.op_type = "Scan", .opset = node.opset};
  inner.attributes = std::exchange(node.attributes, {});
  for (Attribute& attribute : inner.attributes) {
    if (attribute.name == "directions")
      attribute.name = "scan_input_directions";
  }
  for (const ValueId id : node.inputs) {
    inner.inputs.push_back(model.AddValue(
        {.declared_type = WithoutFirstAxis(model.values[id].declared_type)}));
  }
  inner.outputs.resize(node.outputs.size());
  for (ValueId& id : inner.outputs) id = model.AddValue();
  MakeCurrent(inner);

  const GraphId body = model.AddGraph();
  model.graph(body) = {"batch", inner.inputs, inner.outputs, {inner}};
  node.Set("body", body);
  node.Set("num_scan_inputs", int64_t{std::ssize(node.inputs)});
}

// The nearest source was found by rounding down along an axis that grows and
// up along one that shrinks. A mix of both takes two nodes.
void UpgradeResize(Rewrite& rewrite) {
  Node& node = rewrite.node;
  ValueId input = node.inputs[0];
  ValueId scales = node.inputs[1];
  ScaleDirections directions{.may_shrink = false};
  if (node.op_type == "Resize" && node.String("mode") == "nearest") {
    directions =
        DirectionsOf(rewrite.model.FindConstant(scales), rewrite.context);
  }
  if (directions.may_shrink && directions.may_grow) {
    const ValueId one = rewrite.model.AddConstant(Constant::Floats({1}));
    input = rewrite.Before(
        "Resize", {input, kAbsent, rewrite.Before("Min", {scales, one})},
        {{"coordinate_transformation_mode", "asymmetric"},
         {"nearest_mode", "ceil"}});
    scales = rewrite.Before("Max", {scales, one});
    directions.may_shrink = false;
  }
  if (node.String("mode") == "bilinear") node.Set("mode", "linear");
  node.op_type = "Resize";
  node.inputs = {input, kAbsent, scales};
  node.Set("coordinate_transformation_mode", "asymmetric");
  node.Set("nearest_mode", directions.may_shrink ? "ceil" : "floor");
}

bool UsesDroppedResizeMode(const Node& node) {
  return node.domain.empty() && node.op_type == "Resize" &&
         node.String("coordinate_transformation_mode") ==
             "tf_half_pixel_for_nn";
}

// The dropped mode's coordinate is half_pixel's plus 0.5.
std::optional<absl::string_view> RoundingForHalfPixel(const Node& node) {
  if (node.String("mode") != "nearest") return std::nullopt;
  const absl::string_view rounding = node.String("nearest_mode");
  if (rounding == "floor") return "round_prefer_ceil";
  if (rounding == "round_prefer_floor") return "ceil";
  return std::nullopt;
}

void UpgradeSoftmax(Rewrite& rewrite) {
  Node& node = rewrite.node;
  const int64_t axis = node.Int("axis");
  const int rank = rewrite.InputType(0).rank();
  if (axis == -1 || (rank > 0 && axis == rank - 1)) return;
  const ValueId shape = rewrite.Before("Shape", {node.inputs[0]});
  node.inputs[0] =
      rewrite.Before("Flatten", {node.inputs[0]}, {{"axis", axis}});
  node.Set("axis", int64_t{-1});
  rewrite.After(0, "Reshape", {shape});
  rewrite.after.back().Set("allowzero", int64_t{1});
}

void UpgradeGroupNorm(Rewrite& rewrite) {
  Node& node = rewrite.node;
  const ValueId one = rewrite.Ints({1});
  const ValueId channels = rewrite.Before(
      "Shape", {node.inputs[0]}, {{"start", int64_t{1}}, {"end", int64_t{2}}});
  const ValueId group_size =
      rewrite.Before("Div", {channels, rewrite.Ints({node.Int("num_groups")})});
  for (const int slot : {1, 2}) {
    const ValueId column =
        rewrite.Before("Unsqueeze", {node.inputs[slot], one});
    node.inputs[slot] = rewrite.Before(
        "Reshape", {rewrite.Before("Expand", {column, group_size}), channels});
  }
}

}  // namespace loadstone::graph
