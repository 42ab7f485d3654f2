#ifndef LOADSTONE_CORE_CODEGEN_BURN_INTERFACE_H_
#define LOADSTONE_CORE_CODEGEN_BURN_INTERFACE_H_

#include "core/codegen/burn/translator.h"
#include "core/graph/passes/normalize.h"

namespace loadstone::burn {

// Builds `forward`: its signature, the checks of its inputs, the main graph and
// its results.
void TranslateModel(const graph::NormalizedModel& normalized,
                    Translator& translator);

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_INTERFACE_H_
