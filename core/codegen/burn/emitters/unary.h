#ifndef LOADSTONE_CORE_CODEGEN_BURN_EMITTERS_UNARY_H_
#define LOADSTONE_CORE_CODEGEN_BURN_EMITTERS_UNARY_H_

#include "absl/strings/string_view.h"
#include "core/codegen/burn/target.h"

namespace loadstone::burn {

// A Relu of floats that keeps NaN, as that of Burn 0.21 does not.
inline absl::string_view ReluFunction(Target target) {
  return target == Target::kBurn021 ? "ops::relu" : "activation::relu";
}

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_EMITTERS_UNARY_H_
