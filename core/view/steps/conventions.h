#ifndef LOADSTONE_CORE_VIEW_STEPS_CONVENTIONS_H_
#define LOADSTONE_CORE_VIEW_STEPS_CONVENTIONS_H_

#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "core/view/workspace.h"
#include "loadstone/v1/view.pb.h"

// How PyTorch and Burn differ over a module's parameters.

namespace loadstone::view {

// These refuse values that this server does not know, and unset conventions.
absl::Status CheckConventions(v1::Convention stored_as,
                              v1::Convention wanted_as);
absl::Status CheckModuleKind(v1::ModuleKind kind);

// What `to` calls the parameter that `from` calls `name`.
std::string Respell(absl::string_view name, v1::ModuleKind kind,
                    v1::Convention from, v1::Convention to);

// Lays out `entry`, a parameter of a module of `kind`, as `to` does.
absl::Status AdaptLayout(Entry& entry, v1::ModuleKind kind, v1::Convention from,
                         v1::Convention to, Workspace& workspace);

}  // namespace loadstone::view

#endif  // LOADSTONE_CORE_VIEW_STEPS_CONVENTIONS_H_
