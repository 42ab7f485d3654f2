#ifndef LOADSTONE_CORE_FORMATS_PYTORCH_SCRIPT_MODULES_H_
#define LOADSTONE_CORE_FORMATS_PYTORCH_SCRIPT_MODULES_H_

#include <string>

#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "core/formats/pickle/heap.h"

namespace loadstone::pytorch {

// A TorchScript module's pickle does not say which of its attributes belong to
// its state_dict. Its class's source code does.
struct ScriptModule {
  absl::flat_hash_set<std::string> parameters_and_buffers;
};

// By qualified class name.
using ScriptModules = absl::node_hash_map<std::string, ScriptModule>;

// Adds the modules that `source`, the code of `package`, declares. Only the
// declarations are looked at.
absl::Status ParseScriptModules(absl::string_view source,
                                absl::string_view package, pickle::Heap& heap,
                                ScriptModules& modules);

}  // namespace loadstone::pytorch

#endif  // LOADSTONE_CORE_FORMATS_PYTORCH_SCRIPT_MODULES_H_
