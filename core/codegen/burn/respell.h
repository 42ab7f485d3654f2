#ifndef LOADSTONE_CORE_CODEGEN_BURN_RESPELL_H_
#define LOADSTONE_CORE_CODEGEN_BURN_RESPELL_H_

// Emitters and helpers are written once, as Burn 0.21 spells things. Burn 0.22
// spells them without the backend, and what is left out is easier to find than
// where it would have to be put in.

#include <string>

#include "absl/strings/string_view.h"
#include "core/codegen/burn/program.h"
#include "core/codegen/burn/target.h"

namespace loadstone::burn {

// `code` as `target` spells it. Strings and comments are left alone. Any other
// `B` is taken for the backend, so `code` must have no names from the model.
//
//   Burn 0.21                          Burn 0.22
//   fn f<B: Backend>(d: &B::Device)    fn f(d: &Device)
//   ops::g::<B>(Tensor::<B, 2>::new)   ops::g(Tensor::<2>::new)
std::string Respell(absl::string_view code, Target target);

// The same for all the code and types of `program`.
void Respell(Program& program, Target target);

// The same for an item of helpers/*.rs, which stays as rustfmt would have it.
std::string RespellHelper(absl::string_view item, Target target);

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_RESPELL_H_
