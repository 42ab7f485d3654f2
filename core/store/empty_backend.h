#ifndef LOADSTONE_CORE_STORE_EMPTY_BACKEND_H_
#define LOADSTONE_CORE_STORE_EMPTY_BACKEND_H_

#include <memory>

#include "core/store/backend.h"

namespace loadstone {

// Holds nothing, and discards what it is given. It is for a private server,
// which refuses uploads and must not wait for a disk to make a new store
// durable each time that it starts.
std::unique_ptr<StoreBackend> MakeEmptyBackend();

}  // namespace loadstone

#endif  // LOADSTONE_CORE_STORE_EMPTY_BACKEND_H_
