#include <cstdint>
#include <utility>

#include "core/graph/lower/rules.h"

namespace loadstone::graph::lower {
namespace {

constexpr float kFusedNormEpsilon = 1e-12F;

// The input and the scale may differ in type, and the result has the scale's.
void PlainNorm(Lowering& node, bool centers) {
  const DataType given = node.ElementType(0);
  const DataType result = node.ElementType(1);
  const DataType work = BitWidth(given) > BitWidth(result) ? given : result;
  Values inputs = {node.Cast(node.Input(0), given, work),
                   node.Cast(node.Input(1), result, work)};
  if (centers && node.Has(2)) {
    inputs.push_back(node.Cast(node.Input(2), result, work));
  }
  const int count = centers && (node.Wants(1) || node.Wants(2)) ? 3 : 1;
  // It is also the type of the statistics, and the standard has only these.
  const DataType stash = FromOnnxType(node.Int("stash_type", 1));
  if (count > 1 && stash != DATA_TYPE_F32 && stash != DATA_TYPE_BF16) {
    node.Refuse("its statistics need a stash_type of F32 or BF16");
  }
  const Values outputs = node.Op(
      count, centers ? "LayerNormalization" : "RMSNormalization",
      std::move(inputs), node.Forward({"axis", "epsilon", "stash_type"}));
  node.Output(node.Cast(outputs[0], work, result));
  for (int i = 1; i < count; ++i) node.Output(outputs[i], i);
}

// The sum is normalised before it is rounded to 16 bits, which it may overflow.
void SkipNorm(Lowering& node, bool centers) {
  const DataType dtype = node.ElementType(0);
  const DataType work = BitWidth(dtype) < 32 ? DATA_TYPE_F32 : dtype;
  const auto read = [&](int input) {
    return node.Cast(node.Input(input), dtype, work);
  };
  // The bias comes first, so that it can go back to the layer that it is from.
  ValueId sum = read(0);
  if (const int bias = centers ? 4 : 3; node.Has(bias)) {
    sum = node.Op("Add", {sum, read(bias)});
  }
  sum = node.Op("Add", {sum, read(1)});
  const ValueId y =
      node.Op(centers ? "LayerNormalization" : "RMSNormalization",
              {sum, read(2), centers && node.Has(3) ? read(3) : kAbsent},
              {{"epsilon", node.Float("epsilon", kFusedNormEpsilon)}});
  node.Output(node.Cast(y, work, dtype));
  node.Output(node.Cast(sum, work, dtype), 3);
}

// How many of each row's tokens the mask keeps; zeros without a mask.
ValueId KeptTokens(Lowering& node) {
  if (!node.Has(7)) {
    return node.Op("Expand", {node.Scalar(0, DATA_TYPE_I32),
                              node.Extent(node.Input(0), 0)});
  }
  const ValueId kept =
      node.Op("Equal", {node.Input(7), node.Scalar(1, DATA_TYPE_I32)});
  return node.Op(
      "ReduceSum",
      {node.Cast(kept, DATA_TYPE_BOOL, DATA_TYPE_I32), node.List({1})},
      {{"keepdims", int64_t{0}}});
}

// If `quantized`, inputs 2 to 6 are codes, with their scales in inputs 8 to 12
// and their zero points in 13 to 17.
void EmbeddingNorm(Lowering& node, bool quantized) {
  // It bears only on ONNX Runtime's inference.
  node.Accept("mask_index_type");
  const auto read = [&](int input, ValueId rows = kAbsent) {
    ValueId x = node.Input(input);
    if (rows != kAbsent) x = node.Op("Gather", {x, rows});
    if (!quantized) return x;
    return node.Op("DequantizeLinear",
                   {x, node.Input(input + 6), node.Input(input + 11)});
  };
  const ValueId words = node.Input(0);
  const ValueId positions = !quantized && node.Has(8)
                                ? node.Input(8)
                                : node.Places(node.Extent(words, 1));
  ValueId sum = node.Op("Add", {read(2, words), read(3, positions)});
  if (node.Has(1) || node.Has(4)) {
    sum = node.Op("Add", {sum, read(4, node.Input(1))});
  }
  node.Output(node.Op("LayerNormalization", {sum, read(5), read(6)},
                      {{"epsilon", node.Float("epsilon", kFusedNormEpsilon)}}));
  node.Output(KeptTokens(node), 1);
  node.Output(sum, 2);
}

}  // namespace

Rules EmbeddingRules() {
  return {
      {"com.microsoft.EmbedLayerNormalization",
       [](Lowering& node) { EmbeddingNorm(node, false); }},
      {"com.microsoft.QEmbedLayerNormalization",
       [](Lowering& node) { EmbeddingNorm(node, true); }},
  };
}

Rules NormRules() {
  return {
      {"LayerNormalization", [](Lowering& node) { PlainNorm(node, true); }},
      {"SimplifiedLayerNormalization",
       [](Lowering& node) { PlainNorm(node, false); }},
      {"com.microsoft.SkipLayerNormalization",
       [](Lowering& node) { SkipNorm(node, true); }},
      {"com.microsoft.SkipSimplifiedLayerNormalization",
       [](Lowering& node) { SkipNorm(node, false); }},
  };
}

}  // namespace loadstone::graph::lower
