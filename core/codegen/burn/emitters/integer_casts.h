#ifndef LOADSTONE_CORE_CODEGEN_BURN_EMITTERS_INTEGER_CASTS_H_
#define LOADSTONE_CORE_CODEGEN_BURN_EMITTERS_INTEGER_CASTS_H_

// A Cast between integers and F16 rounds, as ONNX says. But ONNX Runtime does
// not round next to arithmetic, which it does in F32, and converted models need
// that for their positions. These tell the cases apart.

#include "core/codegen/burn/translator.h"
#include "core/graph/ir/ir.h"

namespace loadstone::burn {

// Whether `reader` must round the F16 `value`, as that was cast from integers.
bool RoundsIntegers(const Translator& translator, const graph::Node& reader,
                    graph::ValueId value);

// Whether a cast of `value` to integers takes it unrounded: it is F16, and only
// that cast reads it from the arithmetic that gave it.
bool IsTruncatedUnrounded(const Translator& translator, graph::ValueId value);

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_EMITTERS_INTEGER_CASTS_H_
