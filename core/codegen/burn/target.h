#ifndef LOADSTONE_CORE_CODEGEN_BURN_TARGET_H_
#define LOADSTONE_CORE_CODEGEN_BURN_TARGET_H_

namespace loadstone::burn {

// The release of Burn that a crate is written for.
enum class Target { kBurn021, kBurn022 };

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_TARGET_H_
