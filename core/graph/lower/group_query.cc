// GroupQueryAttention. Its cache may grow with each call or be a buffer with
// room to spare, and each sample has its own length in it.

#include <cstdint>
#include <string>
#include <utility>

#include "core/graph/lower/attention.h"
#include "core/graph/lower/rules.h"

namespace loadstone::graph::lower {
namespace {

// Where the new steps lie. All are of I64 but `is_first`.
struct Timeline {
  // [1]: how many steps are new, and the greatest of `lengths`.
  ValueId steps;
  ValueId total;
  // [1]: whether nothing is cached yet. Only then may a sample be padded.
  ValueId is_first;
  // [batch]: each sample's count of steps, with and without the new ones.
  ValueId lengths;
  ValueId earlier;
  // [batch, steps]: the place of each new step.
  ValueId places;
};

Timeline ReadTimeline(Lowering& node) {
  const auto integers = [&](int input, int64_t length) {
    return node.Reshape(
        node.Cast(node.Input(input), node.ElementType(input), DATA_TYPE_I64),
        {length});
  };
  Timeline time{};
  time.steps = node.Extent(node.Input(0), 1);
  time.total = integers(6, 1);
  time.is_first = node.Op("Equal", {time.steps, time.total});
  time.lengths = node.Op("Add", {integers(5, -1), node.Scalar(1)});
  time.earlier = node.Op("Where", {time.is_first, node.Scalar(0),
                                   node.Op("Sub", {time.lengths, time.steps})});
  time.places = node.Op(
      "Add", {node.Unsqueeze(time.earlier, {1}), node.Places(time.steps)});
  return time;
}

Heads ReadHeads(Lowering& node) {
  const int64_t count = node.Count("num_heads");
  const int64_t shared = node.Count("kv_num_heads");
  if (node.Has(1) || node.Has(2)) {
    return {SplitHeads(node, node.Input(0), count),
            SplitHeads(node, node.Input(1), shared),
            SplitHeads(node, node.Input(2), shared)};
  }
  const Values parts =
      node.Op(3, "Split",
              {SplitHeads(node, node.Input(0), count + 2 * shared),
               node.List({count, shared, shared})},
              {{"axis", int64_t{1}}});
  return {parts[0], parts[1], parts[2]};
}

void Rotate(Lowering& node, const Timeline& time, Heads& heads) {
  const bool interleaved = node.Flag("rotary_interleaved");
  for (const int input : {7, 8, 9}) node.Optional(input);
  if (!node.Flag("do_rotary")) return;
  ValueId positions = time.places;
  if (node.Has(9)) {
    // A first prompt counts on from the very first position that is given.
    const ValueId start =
        node.Op("Gather", {node.Reshape(node.Input(9), {-1}), node.Scalar(0)});
    positions = node.Op(
        "Where",
        {time.is_first, node.Op("Add", {time.places, start}), node.Input(9)});
  }
  for (ValueId* x : {&heads.query, &heads.key}) {
    *x = node.Op("RotaryEmbedding",
                 {*x, node.Input(7), node.Input(8), positions},
                 {{"interleaved", int64_t{interleaved}},
                  {"rotary_embedding_dim", 2 * node.FixedExtent(7, 1)}});
  }
}

// Adds zeros after an axis of `x`; `count` is a list of one element.
ValueId Lengthen(Lowering& node, ValueId x, int64_t axis, ValueId count) {
  const ValueId pads =
      node.Op("Concat", {node.List({0}), count}, {{"axis", int64_t{0}}});
  return node.Op("Pad", {x, pads, kAbsent, node.List({axis})});
}

// The cache in the input `past`, with `fresh` written after each sample's
// earlier steps and zeros after that. It grows only if it must.
ValueId UpdatedCache(Lowering& node, int past, ValueId fresh,
                     const Timeline& time) {
  const DataType dtype = node.ElementType(0);
  if (node.ElementType(past) != dtype) {
    node.Refuse("a quantised cache is not supported");
  }
  const ValueId held = node.Extent(node.Input(past), 2);
  const ValueId capacity = node.Op("Max", {held, time.total});
  const ValueId cache =
      Lengthen(node, node.Input(past), 2, node.Op("Sub", {capacity, held}));
  const ValueId is_earlier =
      node.Op("Less", {node.Unsqueeze(node.Places(capacity), {1}),
                       node.Unsqueeze(time.earlier, {1, 2, 3})});
  // The Reshape fails, where a result would be wrong, unless there are as many
  // new keys as queries.
  const ValueId shape =
      node.Op("Concat", {node.List({0, 0}), time.steps, node.List({0})},
              {{"axis", int64_t{0}}});
  return node.Op("TensorScatter",
                 {node.Op("Where", {is_earlier, cache, node.Scalar(0, dtype)}),
                  node.Op("Reshape", {fresh, shape}), time.earlier});
}

// Which keys each query sees, as [batch, 1, steps or 1, total].
ValueId VisibleKeys(Lowering& node, const Timeline& time) {
  const ValueId keys = node.Places(time.total);
  const ValueId queries = node.Unsqueeze(time.places, {1, 3});
  ValueId visible =
      node.Op("Less", {keys, node.Unsqueeze(time.lengths, {1, 2, 3})});
  const bool causal = node.Flag("causal", true);
  if (causal) {
    visible =
        node.Op("And", {visible, node.Op("LessOrEqual", {keys, queries})});
  }
  const int64_t window = node.Int("local_window_size", -1);
  if (window == -1) return visible;
  if (!causal) node.Refuse("local_window_size needs causal=1");
  const ValueId too_old =
      node.Op("Sub", {queries, node.Scalar(node.Count("local_window_size"))});
  return node.Op("And", {visible, node.Op("Greater", {keys, too_old})});
}

// A sink is one more key, whose value is zero and whose score is given.
void AddSink(Lowering& node, const Timeline& time, Heads& heads,
             ValueId& bias) {
  if (node.Int("smooth_softmax", 0) != 1 && !node.Has(11)) return;
  const ValueId one = node.List({1});
  heads.key = Lengthen(node, heads.key, 2, one);
  heads.value = Lengthen(node, heads.value, 2, one);
  bias = Lengthen(node, bias, 3, one);
  if (!node.Has(11)) return;
  const ValueId is_sink = node.Op(
      "Equal", {node.Places(node.Op("Add", {time.total, one})), time.total});
  bias = node.Op("Where",
                 {is_sink, node.Reshape(node.Input(11), {1, -1, 1, 1}), bias});
}

void GroupQueryAttention(Lowering& node) {
  node.Expect("sliding_window_cache", 0);
  node.Expect("qk_output", 0);
  for (const char* name : {"k_quant_type", "v_quant_type"}) {
    if (node.String(name, "NONE") != "NONE") {
      node.Refuse("a quantised cache is not supported");
    }
  }
  // These bear only on inputs that are refused.
  for (const char* name : {"kv_cache_bit_width", "qk_norm_epsilon",
                           "q_norm_epsilon", "k_norm_epsilon"}) {
    node.Accept(name);
  }
  const Timeline time = ReadTimeline(node);
  Heads heads = ReadHeads(node);
  Rotate(node, time, heads);
  const bool has_past = node.Has(3) || node.Has(4);
  if (has_past) {
    heads.key = UpdatedCache(node, 3, heads.key, time);
    heads.value = UpdatedCache(node, 4, heads.value, time);
  }
  node.Output(heads.key, 1);
  node.Output(heads.value, 2);
  if (has_past) {
    for (ValueId* x : {&heads.key, &heads.value}) {
      *x = node.Slice(*x, 2, node.List({0}), time.total);
    }
  }
  ValueId bias = HideKeys(node, node.Optional(10), VisibleKeys(node, time),
                          node.ElementType(0));
  AddSink(node, time, heads, bias);
  node.Output(Attend(node, heads, bias, node.Forward({"softcap"})));
}

}  // namespace

Rules GroupQueryRules() {
  return {{"com.microsoft.GroupQueryAttention", GroupQueryAttention}};
}

}  // namespace loadstone::graph::lower
