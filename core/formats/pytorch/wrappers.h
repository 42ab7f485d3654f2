#ifndef LOADSTONE_CORE_FORMATS_PYTORCH_WRAPPERS_H_
#define LOADSTONE_CORE_FORMATS_PYTORCH_WRAPPERS_H_

#include "absl/status/status.h"
#include "core/formats/pickle/heap.h"
#include "core/formats/pickle/value.h"

// Some classes pickle themselves as a call that is given their contents. These
// functions rewrite such recorded calls, in place, as the plain modules, dicts
// and lists that they stand for, so that the walks over a checkpoint need not
// know the classes.
namespace loadstone::pytorch {

// Gives `object` the attributes of a module if they are among its arguments, as
// for torch.fx's GraphModule and StyleGAN's persistent classes, or if it is the
// wrapper that torch.compile returns.
absl::Status UnwrapModule(pickle::Object& object, pickle::Heap& heap);

// Makes a TensorDict or a tensorclass a dict with the keys of its state_dict.
absl::Status UnwrapTensorDict(pickle::Object& object, pickle::Heap& heap);

// Makes an OmegaConf container a dict or list of its values. Interpolations
// stay as they were written.
absl::Status UnwrapOmegaConf(pickle::Object& object, pickle::Heap& heap);

}  // namespace loadstone::pytorch

#endif  // LOADSTONE_CORE_FORMATS_PYTORCH_WRAPPERS_H_
