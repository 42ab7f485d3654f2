#include "core/graph/lower/attention.h"

#include <cstdint>
#include <limits>
#include <utility>

#include "core/graph/lower/quantized.h"
#include "core/graph/lower/rules.h"

namespace loadstone::graph::lower {
namespace {

// Which keys a list of positions keeps, as [batch, keys]. The list has each
// sample's end and then, if it is just twice that long, each one's start.
ValueId KeptByPositions(Lowering& node, ValueId list, const Heads& heads) {
  const ValueId batch = node.Extent(heads.query, 0);
  const ValueId twice = node.Op("Add", {batch, batch});
  const ValueId has_starts = node.Op("Equal", {node.Extent(list, 0), twice});
  const ValueId repeated =
      node.Op("Concat", {list, list}, {{"axis", int64_t{0}}});
  const ValueId starts = node.Op(
      "Where",
      {has_starts, node.Slice(repeated, 0, batch, twice), node.Scalar(0)});
  const ValueId ends = node.Slice(list, 0, node.List({0}), batch);
  const ValueId keys = node.Places(node.Extent(heads.key, 2));
  return node.Op(
      "And", {node.Op("GreaterOrEqual", {keys, node.Unsqueeze(starts, {1})}),
              node.Op("Less", {keys, node.Unsqueeze(ends, {1})})});
}

// Padding is not hidden outright, but has a large negative number added.
ValueId PaddingBias(Lowering& node, int input, const Heads& heads,
                    DataType dtype) {
  const float filter = node.Float("mask_filter_value", -10000);
  if (!node.Has(input)) return kAbsent;
  const int rank = node.Rank(input);
  if (rank < 1 || rank > 3) {
    node.Refuse("a mask of rank ", rank, " is not supported");
  }
  const ValueId mask =
      node.Cast(node.Input(input), node.ElementType(input), DATA_TYPE_I64);
  const ValueId kept = rank == 1 ? KeptByPositions(node, mask, heads)
                                 : node.Op("Greater", {mask, node.Scalar(0)});
  return node.Op(
      "Where", {node.Unsqueeze(kept, rank == 3 ? Integers{1} : Integers{1, 2}),
                node.Scalar(0, dtype), node.Scalar(filter, dtype)});
}

// The inputs that say what a query sees.
struct Masks {
  int padding;
  // -1 if the operator has none.
  int bias;
};

// The keys include `past` earlier ones, which is a list of one element.
ValueId MaskedAttention(Lowering& node, const Heads& heads, ValueId past,
                        Masks masks, DataType dtype) {
  ValueId bias = PaddingBias(node, masks.padding, heads, dtype);
  if (masks.bias >= 0) {
    bias = bias == kAbsent ? node.Optional(masks.bias)
                           : node.AddOptional(bias, masks.bias);
  }
  if (node.Flag("unidirectional")) {
    const ValueId queries = node.Extent(heads.query, 2);
    const ValueId keys = node.Extent(heads.key, 2);
    const ValueId places = node.Places(queries);
    // The last query sees all the keys, however many of them are new.
    const ValueId is_last =
        node.Op("Equal", {places, node.Op("Sub", {queries, node.Scalar(1)})});
    const ValueId last_seen = node.Unsqueeze(
        node.Op("Where", {is_last, keys, node.Op("Add", {places, past})}), {1});
    bias =
        HideKeys(node, bias,
                 node.Op("LessOrEqual", {node.Places(keys), last_seen}), dtype);
  }
  return Attend(node, heads, bias);
}

ValueId AfterPast(Lowering& node, ValueId past, ValueId fresh) {
  return node.Op("Concat", {past, fresh}, {{"axis", int64_t{2}}});
}

// `projected` has the queries, keys and values side by side. The input `past`
// and output 1 stack the keys on the values.
void SelfAttention(Lowering& node, ValueId projected, const Integers& widths,
                   int past, Masks masks, DataType dtype) {
  node.Expect("do_rotary", 0);
  node.Expect("past_present_share_buffer", 0);
  if (!widths.empty() && widths.size() != 3) {
    node.Refuse("qkv_hidden_sizes needs three entries");
  }
  const int64_t count = node.Count("num_heads");
  const Values parts =
      widths.empty()
          ? node.Op(3, "Split", {projected},
                    {{"axis", int64_t{2}}, {"num_outputs", int64_t{3}}})
          : node.Op(3, "Split", {projected, node.List(widths)},
                    {{"axis", int64_t{2}}});
  Heads heads = {SplitHeads(node, parts[0], count),
                 SplitHeads(node, parts[1], count),
                 SplitHeads(node, parts[2], count)};
  ValueId earlier = node.List({0});
  if (node.Has(past)) {
    const auto half = [&](int64_t index) {
      return node.Op("Gather", {node.Input(past), node.Scalar(index)});
    };
    heads.key = AfterPast(node, half(0), heads.key);
    heads.value = AfterPast(node, half(1), heads.value);
    earlier = node.Extent(node.Input(past), 3);
  }
  node.Output(MaskedAttention(node, heads, earlier, masks, dtype));
  node.Output(node.Op("Concat",
                      {node.Unsqueeze(heads.key, {0}),
                       node.Unsqueeze(heads.value, {0})},
                      {{"axis", int64_t{0}}}),
              1);
}

void FloatAttention(Lowering& node) {
  // It bears only on do_rotary.
  node.Accept("rotary_embedding_dim");
  const ValueId projected =
      node.AddOptional(node.Op("MatMul", {node.Input(0), node.Input(1)}), 2);
  SelfAttention(node, projected, node.Ints("qkv_hidden_sizes"), /*past=*/4,
                {.padding = 3, .bias = 5}, node.ElementType(0));
}

void QAttention(Lowering& node) {
  const DataType dtype = node.ElementType(3);
  const ValueId product =
      QuantizedProduct(node, {node.Input(0), node.Input(3), node.Optional(6)},
                       {node.Input(1), node.Input(4), node.Optional(7)}, dtype);
  SelfAttention(node, node.AddOptional(product, 2), {}, /*past=*/8,
                {.padding = 5, .bias = -1}, dtype);
}

void MultiHeadAttention(Lowering& node) {
  if (node.Rank(0) != 3 || !node.Has(1) || !node.Has(2)) {
    return node.Refuse("packed queries, keys or values are not supported");
  }
  const int64_t count = node.Count("num_heads");
  // Input 3 has the biases of the queries, keys and values end to end.
  const ValueId width = node.Extent(node.Input(0), 2);
  const ValueId bounds[] = {node.List({0}), width,
                            node.Op("Add", {width, width}),
                            node.List({std::numeric_limits<int64_t>::max()})};
  const auto operand = [&](int input) {
    ValueId x = node.Input(input);
    // Keys and values with four axes are a cache, which has its bias already.
    if (node.Rank(input) == 4) return x;
    if (node.Has(3)) {
      x = node.Op("Add", {x, node.Slice(node.Input(3), 0, bounds[input],
                                        bounds[input + 1])});
    }
    return SplitHeads(node, x, count);
  };
  Heads heads = {operand(0), operand(1), operand(2)};
  ValueId earlier = node.List({0});
  const bool is_cached = node.Rank(1) == 4;
  if (!is_cached && (node.Has(6) || node.Has(7))) {
    heads.key = AfterPast(node, node.Input(6), heads.key);
    heads.value = AfterPast(node, node.Input(7), heads.value);
    earlier = node.Extent(node.Input(6), 2);
  }
  node.Output(MaskedAttention(node, heads, earlier, {.padding = 4, .bias = 5},
                              node.ElementType(0)));
  if (is_cached) return;
  node.Output(heads.key, 1);
  node.Output(heads.value, 2);
}

void RotaryEmbedding(Lowering& node) {
  node.Expect("is_packed_batching", 0);
  if (node.Float("scale", 1) != 1) node.Refuse("a scale is not supported");
  const ValueId x = node.Input(0);
  const bool has_heads = node.Rank(0) == 4;
  ValueId positions = node.Input(1);
  // A single position is that of the first step.
  if (node.Rank(1) < 2) {
    const ValueId steps = node.Extent(x, has_heads ? 2 : 1);
    const ValueId shape =
        node.Op("Concat", {node.Extent(x, 0), steps}, {{"axis", int64_t{0}}});
    positions = node.Op(
        "Expand",
        {node.Op("Add", {node.Places(steps), node.Reshape(positions, {1})}),
         shape});
  }
  // ONNX Runtime accepts wider rows, but reads them as if they were not.
  const int64_t rotated = node.Int("rotary_embedding_dim", 0);
  if (rotated > 0 && node.KnownExtent(2, 1) > rotated / 2) {
    node.Refuse(
        "a cache wider than half of rotary_embedding_dim is not supported");
  }
  Attributes attributes = node.Forward({"interleaved", "rotary_embedding_dim"});
  int64_t count = node.Int("num_heads", 0);
  if (!has_heads) {
    if (count == 0) {
      count = node.FixedExtent(0, 2) / (2 * node.FixedExtent(2, 1));
    }
    attributes.push_back({"num_heads", count});
  }
  node.Output(node.Op("RotaryEmbedding",
                      {x, node.Input(2), node.Input(3), positions},
                      std::move(attributes)));
}

}  // namespace

ValueId SplitHeads(Lowering& node, ValueId x, int64_t heads) {
  return node.Transpose(node.Reshape(x, {0, 0, heads, -1}), {0, 2, 1, 3});
}

ValueId HideKeys(Lowering& node, ValueId bias, ValueId visible,
                 DataType dtype) {
  return node.Op("Where",
                 {visible, bias == kAbsent ? node.Scalar(0, dtype) : bias,
                  node.Scalar(-std::numeric_limits<float>::infinity(), dtype)});
}

ValueId Attend(Lowering& node, const Heads& heads, ValueId bias,
               Attributes attributes) {
  // A scale of 0 asks for the default.
  if (const float scale = node.Float("scale", 0); scale != 0) {
    attributes.push_back({"scale", scale});
  }
  // Runtimes do not broadcast a mask along its last two axes.
  if (bias != kAbsent) {
    const ValueId shape = node.Op(
        "Concat", {node.Extent(heads.query, 2), node.Extent(heads.key, 2)},
        {{"axis", int64_t{0}}});
    bias = node.Op("Expand", {bias, shape});
  }
  const ValueId y =
      node.Op("Attention", {heads.query, heads.key, heads.value, bias},
              std::move(attributes));
  return node.Reshape(node.Transpose(y, {0, 2, 1, 3}), {0, 0, -1});
}

Rules AttentionRules() {
  return {
      {"com.microsoft.Attention", FloatAttention},
      {"com.microsoft.MultiHeadAttention", MultiHeadAttention},
      {"com.microsoft.QAttention", QAttention},
      {"com.microsoft.RotaryEmbedding", RotaryEmbedding},
  };
}

}  // namespace loadstone::graph::lower
