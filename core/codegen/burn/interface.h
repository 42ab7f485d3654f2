#ifndef LOADSTONE_CORE_CODEGEN_BURN_INTERFACE_H_
#define LOADSTONE_CORE_CODEGEN_BURN_INTERFACE_H_

#include <string>

#include "core/codegen/burn/program.h"
#include "core/codegen/burn/translator.h"
#include "core/graph/passes/normalize.h"

namespace loadstone::burn {

// Builds `forward`: its signature, the checks of its inputs, the main graph and
// its results.
void TranslateModel(const graph::NormalizedModel& normalized,
                    Translator& translator);

// For a comment, as "`a.b`: `F32[2]`".
std::string Described(const Port& port);

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_INTERFACE_H_
