#ifndef LOADSTONE_CORE_STORE_SPACE_BACKEND_H_
#define LOADSTONE_CORE_STORE_SPACE_BACKEND_H_

#include <memory>
#include <string>

#include "core/store/backend.h"

namespace loadstone {

// The keys of `whole` that start with `prefix`, as a backend of their own. It
// must not outlive `whole`.
//
// If `whole` is not shared, intents stay in memory. No other server needs them,
// and a sweep must be able to start on a disk that has no room for a file.
std::unique_ptr<StoreBackend> MakeSpaceBackend(StoreBackend& whole,
                                               std::string prefix);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_STORE_SPACE_BACKEND_H_
