#ifndef LOADSTONE_CORE_GRAPH_LOWER_QUANTIZED_H_
#define LOADSTONE_CORE_GRAPH_LOWER_QUANTIZED_H_

#include "core/graph/lower/lowering.h"

namespace loadstone::graph::lower {

// Integers that stand for (codes - zero) * scale. `zero` may be kAbsent.
struct Quantized {
  ValueId codes;
  ValueId scale;
  ValueId zero;
};

// The matrix product of the two, summed exactly. `dtype` is that of the scales
// and of the result. `bias`, of I32, is added to the sums.
ValueId QuantizedProduct(Lowering& node, const Quantized& a, const Quantized& b,
                         DataType dtype, ValueId bias = kAbsent);

}  // namespace loadstone::graph::lower

#endif  // LOADSTONE_CORE_GRAPH_LOWER_QUANTIZED_H_
