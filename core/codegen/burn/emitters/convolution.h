#ifndef LOADSTONE_CORE_CODEGEN_BURN_EMITTERS_CONVOLUTION_H_
#define LOADSTONE_CORE_CODEGEN_BURN_EMITTERS_CONVOLUTION_H_

#include <optional>

#include "core/codegen/burn/emitter.h"

namespace loadstone::burn {

// Convolves float tensors of one type as the node's attributes say.
Term Convolve(Emitter& e, const Term& x, const Term& weight,
              const std::optional<Term>& bias);

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_EMITTERS_CONVOLUTION_H_
