// ONNX Runtime's own operators of attention.

#include <cstdint>

#include "core/graph/infer/rules/rules.h"

namespace loadstone::graph::ops {
namespace {

// Of an operator that projects its input by the merged weights in input 1, and
// keeps keys and values in one tensor, whose earlier state is input `past`.
void ProjectingAttention(Site& site, size_t past, DataType dtype) {
  const Extents x = site.Ranked(0, 3);
  const absl::Span<const int64_t> widths = site.node().Ints("qkv_hidden_sizes");
  const Expr width = widths.size() == 3
                         ? widths[2]
                         : site.Share(site.Ranked(1, 2)[1], 3, "the width");
  site.output(0) = Fact::Tensor(dtype, Extents{x[0], x[1], width});
  const Expr heads = site.Positive("num_heads");
  Expr length = site.Has(past) ? site.Ranked(past, 5)[3] : 0;
  if (!site.Flag("past_present_share_buffer")) length = length + x[1];
  site.output(1) = Fact::Tensor(
      dtype, Extents{2, x[0], heads, length, FloorDivide(width, heads)});
}

// Input `i` of MultiHeadAttention as [batch, heads, length, head size]. With
// five axes, it is packed with the other operands.
Extents SplitHeads(Site& site, size_t i) {
  const Extents* dims = site.AtLeast(i, 3);
  const Expr heads = site.Positive("num_heads");
  if (dims == nullptr) return {Expr(), heads, Expr(), Expr()};
  const Extents& x = *dims;
  if (x.size() == 4) return x;
  return {x[0], heads, x[1],
          x.size() == 3 ? site.Share(x[2], heads, "the hidden size") : x[4]};
}

void MultiHeadAttention(Site& site) {
  const size_t key = site.Has(1) ? 1 : 0;
  const Extents q = SplitHeads(site, 0);
  const Extents k = SplitHeads(site, key);
  const Extents v = SplitHeads(site, site.Has(2) ? 2 : key);
  site.output(0).dims = {q[0], q[2], v[1] * v[3]};
  // With input 8, the past is a buffer that has room for the present.
  const Expr past = site.Has(6) ? site.Ranked(6, 4)[2] : 0;
  const Expr total = site.Has(8) ? Expr() : past + k[2];
  site.output(1).dims = {q[0], k[1], total, k[3]};
  site.output(2).dims = {q[0], v[1], total, v[3]};
  site.output(3) =
      Fact::Tensor(DATA_TYPE_UNSPECIFIED, Extents{q[0], q[1], q[2], total});
}

void GroupQueryAttention(Site& site) {
  const Extents q = site.Ranked(0, 3);
  const Expr heads = site.Positive("num_heads");
  const Expr shared_heads = site.Positive("kv_num_heads");
  // Without keys of their own, the queries hold the keys and values too.
  const Expr size = site.Share(
      q[2], site.Has(1) ? heads : heads + shared_heads * 2, "the hidden size");
  site.output(0).dims = {q[0], q[1], heads * size};
  // The cache may be quantised, and may or may not grow, as the caller chooses.
  for (const size_t i : {1, 2}) {
    const bool has_past = site.Has(i + 2);
    site.output(i) =
        Fact::Tensor(site.dtype(has_past ? i + 2 : 0),
                     Extents{q[0], shared_heads, Expr(),
                             has_past ? site.Ranked(i + 2, 4)[3] : size});
  }
  site.output(3).dims = {q[0], heads, q[1], Expr()};
}

}  // namespace

Rules RuntimeAttentionRules() {
  return {
      {"com.microsoft.Attention",
       [](Site& site) { ProjectingAttention(site, 4, site.dtype(0)); }},
      {"com.microsoft.GroupQueryAttention", GroupQueryAttention},
      {"com.microsoft.MultiHeadAttention", MultiHeadAttention},
      {"com.microsoft.QAttention",
       [](Site& site) { ProjectingAttention(site, 8, site.dtype(3)); }},
      {"com.microsoft.RotaryEmbedding", KeepShape},
  };
}

}  // namespace loadstone::graph::ops
