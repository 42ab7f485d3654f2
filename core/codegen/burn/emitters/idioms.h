#ifndef LOADSTONE_CORE_CODEGEN_BURN_EMITTERS_IDIOMS_H_
#define LOADSTONE_CORE_CODEGEN_BURN_EMITTERS_IDIOMS_H_

#include "core/codegen/burn/emitter.h"

namespace loadstone::burn {

// If the node is the last of a run that a person would write as one call, emits
// that call. Otherwise returns false and writes nothing.
//
// The earlier nodes of the run have been checked and written as usual. Their
// statements and fields go unread, and so are left out of the crate.
bool EmitIdiom(Emitter& e);

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_EMITTERS_IDIOMS_H_
