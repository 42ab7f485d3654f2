#ifndef LOADSTONE_CORE_STORE_LOCAL_BACKEND_H_
#define LOADSTONE_CORE_STORE_LOCAL_BACKEND_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/store/backend.h"

namespace loadstone {

// Keeps objects as files in `folder`, and opens them by mapping.
// INVALID_CONFIGURATION: it cannot be written, or another server has it.
absl::StatusOr<std::unique_ptr<StoreBackend>> OpenLocalBackend(
    const std::string& folder);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_STORE_LOCAL_BACKEND_H_
