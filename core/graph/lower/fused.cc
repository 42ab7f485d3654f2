// Activations, and products with a transposition or an activation fused in.

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/base/text.h"
#include "core/graph/lower/rules.h"

namespace loadstone::graph::lower {
namespace {

void BiasedGelu(Lowering& node, const std::string& approximate) {
  node.Output(node.Op("Gelu", {node.AddOptional(node.Input(0), 1)},
                      {{"approximate", approximate}}));
}

void QuickGelu(Lowering& node) {
  ValueId gate = node.Input(0);
  if (const float alpha = node.Float("alpha", 1.702F); alpha != 1) {
    gate = node.Op("Mul", {gate, node.Scalar(alpha, node.ElementType(0))});
  }
  node.Output(node.Op("Mul", {node.Input(0), node.Op("Sigmoid", {gate})}));
}

ValueId TransposedOperand(Lowering& node, int input, absl::string_view side) {
  const bool batch = node.Flag(absl::StrCat("transBatch", side));
  const bool matrix = node.Flag(absl::StrCat("trans", side));
  if ((!batch && !matrix) || node.Rank(input) < 2) return node.Input(input);
  // ONNX Runtime then reads the matrix in another order than it specifies.
  if (node.Rank(1 - input) < 2) {
    node.Refuse("a transposed matrix times a vector is not supported");
  }
  Integers axes(node.Rank(input));
  std::iota(axes.begin(), axes.end(), 0);
  // The first axis moves behind those of the batch.
  if (batch) std::rotate(axes.begin(), axes.begin() + 1, axes.end() - 1);
  if (matrix) std::swap(axes[axes.size() - 2], axes.back());
  return node.Transpose(node.Input(input), std::move(axes));
}

void FusedMatMul(Lowering& node) {
  const ValueId a = TransposedOperand(node, 0, "A");
  const ValueId b = TransposedOperand(node, 1, "B");
  const float alpha = node.Float("alpha", 1);
  if (alpha == 1) return node.Output(node.Op("MatMul", {a, b}));
  // A product may overflow 16 bits before it is scaled.
  const DataType dtype = node.ElementType(0);
  const DataType work = BitWidth(dtype) < 32 ? DATA_TYPE_F32 : dtype;
  const ValueId product =
      node.Op("MatMul", {node.Cast(a, dtype, work), node.Cast(b, dtype, work)});
  node.Output(node.Cast(node.Op("Mul", {product, node.Scalar(alpha, work)}),
                        work, dtype));
}

struct Activation {
  absl::string_view op_type;
  // Its attributes, in the order of FusedConv's `activation_params`.
  std::vector<std::string> parameters;
};

// The standard operator that the attribute `activation` names.
Activation FindActivation(Lowering& node) {
  const Activation known[] = {{"Elu", {"alpha"}},
                              {"HardSigmoid", {"alpha", "beta"}},
                              {"HardSwish"},
                              {"LeakyRelu", {"alpha"}},
                              {"Relu"},
                              {"Selu", {"alpha", "gamma"}},
                              {"Sigmoid"},
                              {"Softplus"},
                              {"Softsign"},
                              {"Tanh"},
                              {"ThresholdedRelu", {"alpha"}}};
  const std::string name = node.String("activation");
  for (const Activation& activation : known) {
    if (activation.op_type == name) return activation;
  }
  node.Refuse("the activation ", Quote(name), " is not supported");
  return {"Identity"};
}

void FusedGemm(Lowering& node) {
  const ValueId product =
      node.Op("Gemm", {node.Input(0), node.Input(1), node.Optional(2)},
              node.Forward({"alpha", "beta", "transA", "transB"}));
  const Activation activation = FindActivation(node);
  Attributes attributes;
  attributes.reserve(activation.parameters.size());
  for (const std::string& name : activation.parameters) {
    attributes.push_back({name, node.Float("activation_" + name)});
  }
  node.Output(node.Op(activation.op_type, {product}, std::move(attributes)));
}

void FusedConv(Lowering& node) {
  const ValueId sum = node.AddOptional(
      node.Op("Conv", {node.Input(0), node.Input(1), node.Optional(2)},
              node.Forward({"auto_pad", "dilations", "group", "kernel_shape",
                            "pads", "strides"})),
      3);
  const std::vector<float> values = node.Floats("activation_params");
  if (node.String("activation").empty()) return node.Output(sum);
  const bool clips = node.String("activation") == "Clip";
  const Activation activation =
      clips ? Activation{"Clip", {"min", "max"}} : FindActivation(node);
  if (values.size() < activation.parameters.size()) {
    return node.Refuse("activation_params is too short");
  }
  Values inputs = {sum};
  Attributes attributes;
  for (size_t i = 0; i < activation.parameters.size(); ++i) {
    if (clips) {
      inputs.push_back(node.Scalar(values[i], node.ElementType(0)));
    } else {
      attributes.push_back({activation.parameters[i], values[i]});
    }
  }
  node.Output(
      node.Op(activation.op_type, std::move(inputs), std::move(attributes)));
}

}  // namespace

Rules FusedRules() {
  return {
      {"com.microsoft.BiasGelu",
       [](Lowering& node) { BiasedGelu(node, "none"); }},
      {"com.microsoft.FastGelu",
       [](Lowering& node) { BiasedGelu(node, "tanh"); }},
      {"com.microsoft.FusedConv", FusedConv},
      {"com.microsoft.FusedGemm", FusedGemm},
      {"com.microsoft.FusedMatMul", FusedMatMul},
      {"com.microsoft.Gelu",
       [](Lowering& node) { node.Output(node.Op("Gelu", {node.Input(0)})); }},
      {"com.microsoft.QuickGelu", QuickGelu},
  };
}

}  // namespace loadstone::graph::lower
