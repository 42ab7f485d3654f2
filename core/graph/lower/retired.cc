#include <cstdint>
#include <limits>
#include <vector>

#include "absl/algorithm/container.h"
#include "core/graph/lower/rules.h"

namespace loadstone::graph::lower {
namespace {

ValueId LikeInput(Lowering& node, const Constant& constant) {
  return node.Op("CastLike", {node.Add(constant), node.Input(0)});
}

ValueId Times(Lowering& node, ValueId x, float factor) {
  return node.Op("Mul", {x, LikeInput(node, Constant::Float(factor))});
}

void ImageScaler(Lowering& node) {
  ValueId y = Times(node, node.Input(0), node.Float("scale", 1));
  if (const std::vector<float> bias = node.Floats("bias"); !bias.empty()) {
    const ValueId list = LikeInput(node, Constant::Floats(bias));
    y = node.Op("Add", {y, node.Unsqueeze(list, {1, 2})});
  }
  node.Output(y);
}

void Affine(Lowering& node) {
  node.Output(node.Op(
      "Add", {Times(node, node.Input(0), node.Float("alpha", 1)),
              LikeInput(node, Constant::Float(node.Float("beta", 0)))}));
}

// `border` is left, top, right and bottom. `scale`, a height and a width,
// replaces the last two.
void Crop(Lowering& node) {
  const Integers border = node.Ints("border");
  const Integers size = node.Ints("scale");
  const auto fits = [](int64_t count) {
    return count >= 0 && count <= std::numeric_limits<int32_t>::max();
  };
  if (border.size() != 4 || (!size.empty() && size.size() != 2) ||
      !absl::c_all_of(border, fits) || !absl::c_all_of(size, fits)) {
    return node.Refuse("border needs four counts, and scale two or none");
  }
  const Integers starts = {border[1], border[0]};
  Integers ends = {-border[3], -border[2]};
  for (const int i : {0, 1}) {
    if (ends[i] == 0) ends[i] = std::numeric_limits<int64_t>::max();
    if (!size.empty()) ends[i] = starts[i] + size[i];
  }
  node.Output(node.Op("Slice", {node.Input(0), node.List(starts),
                                node.List(ends), node.List({2, 3})}));
}

// alpha * f(beta * x).
void ScaledFunction(Lowering& node, absl::string_view function) {
  const ValueId inner = Times(node, node.Input(0), node.Float("beta"));
  node.Output(Times(node, node.Op(function, {inner}), node.Float("alpha")));
}

}  // namespace

Rules RetiredRules() {
  return {
      {"Affine", Affine},
      {"Crop", Crop},
      {"DynamicSlice",
       [](Lowering& node) {
         node.Output(node.Op("Slice", {node.Input(0), node.Input(1),
                                       node.Input(2), node.Optional(3)}));
       }},
      {"ImageScaler", ImageScaler},
      {"ParametricSoftplus",
       [](Lowering& node) { ScaledFunction(node, "Softplus"); }},
      {"Scale",
       [](Lowering& node) {
         node.Output(Times(node, node.Input(0), node.Float("scale", 1)));
       }},
      {"ScaledTanh", [](Lowering& node) { ScaledFunction(node, "Tanh"); }},
      {"ThresholdedRelu",
       [](Lowering& node) {
         node.Output(node.Op("ThresholdedRelu", {node.Input(0)},
                             node.Forward({"alpha"})));
       }},
  };
}

}  // namespace loadstone::graph::lower
