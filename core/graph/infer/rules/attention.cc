#include <cstdint>

#include "core/graph/infer/rules/rules.h"

namespace loadstone::graph::ops {
namespace {

// Input `i` as [batch, heads, length, head size]. A packed one has rank 3, and
// the attribute `heads` divides its last axis.
Extents ByHead(Site& site, size_t i, bool packed, absl::string_view heads) {
  if (!packed) return site.Ranked(i, 4);
  const Extents dims = site.Ranked(i, 3);
  const int64_t count = site.Positive(heads);
  return {dims[0], count, dims[1],
          site.Share(dims[2], count, "the hidden size")};
}

void Attention(Site& site) {
  site.output(2).dtype = site.dtype(2);
  const Extents* query = site.dims(0);
  if (query == nullptr) return;
  const bool packed = query->size() == 3;
  const Extents q = ByHead(site, 0, packed, "q_num_heads");
  const Extents k = ByHead(site, 1, packed, "kv_num_heads");
  const Extents v = ByHead(site, 2, packed, "kv_num_heads");
  const Expr total = k[2] + (site.Has(4) ? site.Ranked(4, 4)[2] : 0);
  site.output(0).dims = packed ? Extents{q[0], q[2], q[1] * v[3]}
                               : Extents{q[0], q[1], q[2], v[3]};
  site.output(1).dims = {k[0], k[1], total, k[3]};
  site.output(2).dims = {v[0], v[1], total, v[3]};
  site.output(3).dims = {q[0], q[1], q[2], total};
}

void LinearAttention(Site& site) {
  const bool own_heads = site.node().Int("v_num_heads") != 0;
  const Extents q = ByHead(site, 0, true, "q_num_heads");
  const Extents v =
      ByHead(site, 2, true, own_heads ? "v_num_heads" : "kv_num_heads");
  site.output(0).dims = {q[0], q[2], Max(q[1], v[1]) * v[3]};
  const DataType state = site.dtype(site.Has(3) ? 3 : 0);
  site.output(1) = Fact::Tensor(state, Extents{q[0], v[1], q[3], v[3]});
  site.output(2) = Fact::Tensor(state, Extents{q[0], q[2], v[1], q[3], v[3]});
}

void FlexAttention(Site& site) {
  const Extents q = site.Ranked(0, 4);
  site.output().dims = {q[0], q[1], q[2], site.Ranked(2, 4)[3]};
  const DataType precision = site.TypeAttribute(
      "softmax_precision",
      site.dtype(0) == DATA_TYPE_F64 ? DATA_TYPE_F64 : DATA_TYPE_F32);
  const Fact scores =
      Fact::Tensor(precision, Extents{q[0], q[1], q[2], site.Ranked(1, 4)[2]});
  for (const char* name : {"score_mod", "prob_mod"}) {
    if (const auto* body = site.node().Find<GraphId>(name)) {
      site.sweep().InferBody(*body, {scores});
    }
  }
}

}  // namespace

Rules AttentionRules() {
  return {
      {"Attention", Attention},
      {"FlexAttention", FlexAttention},
      {"LinearAttention", LinearAttention},
      {"RotaryEmbedding", KeepShape},
  };
}

}  // namespace loadstone::graph::ops
