#ifndef LOADSTONE_CORE_GRAPH_LOWER_ATTENTION_H_
#define LOADSTONE_CORE_GRAPH_LOWER_ATTENTION_H_

// What the rules for attention share.

#include <cstdint>

#include "core/graph/lower/lowering.h"

namespace loadstone::graph::lower {

// Each is [batch, heads, steps, size].
struct Heads {
  ValueId query;
  ValueId key;
  ValueId value;
};

// [batch, steps, heads * size] as [batch, heads, steps, size].
ValueId SplitHeads(Lowering& node, ValueId x, int64_t heads);

// `bias` where `visible` holds, and minus infinity elsewhere. A `bias` of
// kAbsent stands for zeros.
ValueId HideKeys(Lowering& node, ValueId bias, ValueId visible, DataType dtype);

// Attention by the node's `scale`, as [batch, steps, heads * size]. `bias`, if
// not kAbsent, broadcasts against the scores and is added to them.
ValueId Attend(Lowering& node, const Heads& heads, ValueId bias,
               Attributes attributes = {});

}  // namespace loadstone::graph::lower

#endif  // LOADSTONE_CORE_GRAPH_LOWER_ATTENTION_H_
