#ifndef LOADSTONE_CORE_CODEGEN_BURN_EMITTERS_HOST_VALUES_H_
#define LOADSTONE_CORE_CODEGEN_BURN_EMITTERS_HOST_VALUES_H_

#include <cstdint>

#include "core/codegen/burn/emitter.h"

namespace loadstone::burn {

// Emits the node as arithmetic on native integers, if it is a simple one whose
// inputs all lie on the host, as the extents that Shape gives do. Otherwise
// returns false and writes nothing: any host value can become a tensor.
bool EmitOnHost(Emitter& e);

// The part of a host list between bounds that are clamped, and count from the
// end if negative.
Term SliceOfList(const Term& list, int64_t start, int64_t end);

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_EMITTERS_HOST_VALUES_H_
