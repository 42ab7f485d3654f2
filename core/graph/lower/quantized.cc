#include "core/graph/lower/quantized.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <utility>

#include "absl/functional/function_ref.h"
#include "core/graph/lower/rules.h"

namespace loadstone::graph::lower {
namespace {

// The input, with its scale and zero point in the next two, as floats.
ValueId Dequantized(Lowering& node, int input) {
  return node.Op("DequantizeLinear", {node.Input(input), node.Input(input + 1),
                                      node.Optional(input + 2)});
}

// Gives `y` as the node's output, by the input `scale` and the zero point in
// the next. Without one, it has the type of the input `like`.
void OutputQuantized(Lowering& node, ValueId y, int scale, int like = 0) {
  const ValueId zero = node.Has(scale + 1)
                           ? node.Input(scale + 1)
                           : node.Scalar(0, node.ElementType(like));
  node.Output(node.Op("QuantizeLinear", {y, node.Input(scale), zero}));
}

void QLinearUnary(Lowering& node, absl::string_view op_type,
                  Attributes attributes = {}) {
  OutputQuantized(
      node, node.Op(op_type, {Dequantized(node, 0)}, std::move(attributes)), 3);
}

void QLinearBinary(Lowering& node, absl::string_view op_type) {
  OutputQuantized(
      node, node.Op(op_type, {Dequantized(node, 0), Dequantized(node, 3)}), 6);
}

void QLinearSoftmax(Lowering& node) {
  const int64_t axis = node.Int("axis", -1);
  if (node.Count("opset") >= 13 || axis == -1) {
    return QLinearUnary(node, "Softmax", {{"axis", axis}});
  }
  // Before opset 13, Softmax spans all the axes from `axis` on.
  const ValueId rows =
      node.Op("Flatten", {Dequantized(node, 0)}, {{"axis", axis}});
  OutputQuantized(node,
                  node.Op("Reshape", {node.Op("Softmax", {rows}),
                                      node.Op("Shape", {node.Input(0)})}),
                  3);
}

void QLinearWhere(Lowering& node) {
  OutputQuantized(node,
                  node.Op("Where", {node.Input(0), Dequantized(node, 1),
                                    Dequantized(node, 4)}),
                  7, 1);
}

void QLinearConcat(Lowering& node) {
  Values parts = {Dequantized(node, 2)};
  for (int i = 5; i < node.input_count(); i += 3) {
    parts.push_back(Dequantized(node, i));
  }
  OutputQuantized(
      node, node.Op("Concat", std::move(parts), node.Forward({"axis"})), 0, 2);
}

void QLinearReduceMean(Lowering& node) {
  const Integers axes = node.Ints("axes");
  if (axes.empty()) node.Refuse("it names no axes");
  OutputQuantized(node,
                  node.Op("ReduceMean", {Dequantized(node, 0), node.List(axes)},
                          node.Forward({"keepdims"})),
                  3);
}

// Applies `layer`, which wants the channels second, to `x`, which is laid out
// as input 0 is.
ValueId ChannelsSecond(Lowering& node, ValueId x,
                       absl::FunctionRef<ValueId(ValueId)> layer) {
  if (!node.Flag("channels_last")) return layer(x);
  if (node.Rank(0) < 3) {
    node.Refuse("input 0 needs three axes or more");
    return x;
  }
  Integers there(node.Rank(0));
  std::iota(there.begin(), there.end(), 0);
  Integers back = there;
  std::rotate(there.begin() + 1, there.end() - 1, there.end());
  std::rotate(back.begin() + 1, back.begin() + 2, back.end());
  return node.Transpose(layer(node.Transpose(x, there)), back);
}

void QLinearPool(Lowering& node, absl::string_view op_type,
                 const Attributes& attributes) {
  const auto pool = [&](ValueId x) {
    return node.Op(op_type, {x}, attributes);
  };
  OutputQuantized(node, ChannelsSecond(node, Dequantized(node, 0), pool), 3);
}

void QLinearAveragePool(Lowering& node) {
  // It counts the places past the padding, which AveragePool does not.
  if (node.Flag("ceil_mode") && node.Flag("count_include_pad")) {
    node.Refuse("ceil_mode is not supported with count_include_pad");
  }
  QLinearPool(node, "AveragePool",
              node.Forward({"auto_pad", "ceil_mode", "count_include_pad",
                            "kernel_shape", "pads", "strides"}));
}

void QLinearConv(Lowering& node) {
  node.Output(ChannelsSecond(node, node.Input(0), [&](ValueId x) {
    Values inputs = {x};
    for (int i = 1; i < 8; ++i) inputs.push_back(node.Input(i));
    inputs.push_back(node.Optional(8));
    return node.Op("QLinearConv", std::move(inputs),
                   node.Forward({"auto_pad", "dilations", "group",
                                 "kernel_shape", "pads", "strides"}));
  }));
}

void QGemm(Lowering& node) {
  const auto operand = [&](int input, absl::string_view transposed) {
    const ValueId x = node.Input(input);
    return Quantized{node.Flag(transposed) ? node.Transpose(x, {1, 0}) : x,
                     node.Input(input + 1), node.Optional(input + 2)};
  };
  Quantized a = operand(0, "transA");
  if (const float alpha = node.Float("alpha", 1); alpha != 1) {
    a.scale = node.Op("Mul", {a.scale, node.Scalar(alpha, DATA_TYPE_F32)});
  }
  const ValueId y = QuantizedProduct(node, a, operand(3, "transB"),
                                     DATA_TYPE_F32, node.Optional(6));
  if (node.Has(7) != node.Has(8)) {
    node.Refuse("its result needs both a scale and a zero point, or neither");
  }
  node.Has(7) ? OutputQuantized(node, y, 7) : node.Output(y);
}

void DynamicQuantizeMatMul(Lowering& node) {
  const Values a = node.Op(3, "DynamicQuantizeLinear", {node.Input(0)});
  node.Output(node.AddOptional(
      QuantizedProduct(node, {a[0], a[1], a[2]},
                       {node.Input(1), node.Input(2), node.Optional(3)},
                       DATA_TYPE_F32),
      4));
}

void MatMulIntegerToFloat(Lowering& node) {
  node.Output(node.AddOptional(
      QuantizedProduct(node, {node.Input(0), node.Input(2), node.Optional(4)},
                       {node.Input(1), node.Input(3), node.Optional(5)},
                       node.ElementType(2)),
      6));
}

void AsStandard(Lowering& node, absl::string_view op_type) {
  node.Output(node.Op(op_type, {node.Input(0), node.Input(1), node.Optional(2)},
                      node.Forward({"axis"})));
}

}  // namespace

ValueId QuantizedProduct(Lowering& node, const Quantized& a, const Quantized& b,
                         DataType dtype, ValueId bias) {
  ValueId sums = node.Op("MatMulInteger", {a.codes, b.codes, a.zero, b.zero});
  if (bias != kAbsent) sums = node.Op("Add", {sums, bias});
  // The sums would overflow a 16-bit float.
  const ValueId scale =
      node.Op("Mul", {node.Cast(a.scale, dtype, DATA_TYPE_F32),
                      node.Cast(b.scale, dtype, DATA_TYPE_F32)});
  return node.Cast(
      node.Op("Mul", {node.Cast(sums, DATA_TYPE_I32, DATA_TYPE_F32), scale}),
      DATA_TYPE_F32, dtype);
}

Rules QuantizedRules() {
  return {
      {"com.microsoft.DequantizeLinear",
       [](Lowering& node) { AsStandard(node, "DequantizeLinear"); }},
      {"com.microsoft.DynamicQuantizeMatMul", DynamicQuantizeMatMul},
      {"com.microsoft.MatMulIntegerToFloat", MatMulIntegerToFloat},
      {"com.microsoft.QGemm", QGemm},
      {"com.microsoft.QLinearAdd",
       [](Lowering& node) { QLinearBinary(node, "Add"); }},
      {"com.microsoft.QLinearAveragePool", QLinearAveragePool},
      {"com.microsoft.QLinearConcat", QLinearConcat},
      {"com.microsoft.QLinearConv", QLinearConv},
      {"com.microsoft.QLinearGlobalAveragePool",
       [](Lowering& node) { QLinearPool(node, "GlobalAveragePool", {}); }},
      {"com.microsoft.QLinearLeakyRelu",
       [](Lowering& node) {
         QLinearUnary(node, "LeakyRelu", node.Forward({"alpha"}));
       }},
      {"com.microsoft.QLinearMul",
       [](Lowering& node) { QLinearBinary(node, "Mul"); }},
      {"com.microsoft.QLinearReduceMean", QLinearReduceMean},
      {"com.microsoft.QLinearSigmoid",
       [](Lowering& node) { QLinearUnary(node, "Sigmoid"); }},
      {"com.microsoft.QLinearSoftmax", QLinearSoftmax},
      {"com.microsoft.QLinearWhere", QLinearWhere},
      {"com.microsoft.QuantizeLinear",
       [](Lowering& node) { AsStandard(node, "QuantizeLinear"); }},
  };
}

}  // namespace loadstone::graph::lower
