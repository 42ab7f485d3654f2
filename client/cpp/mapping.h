#ifndef LOADSTONE_CLIENT_CPP_MAPPING_H_
#define LOADSTONE_CLIENT_CPP_MAPPING_H_

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"

namespace loadstone::client {

// Zeroed pages.
absl::StatusOr<std::shared_ptr<char>> MapMemory(uint64_t size);

// A copy-on-write view of the first `size` bytes of a file that cannot shrink.
absl::StatusOr<std::shared_ptr<char>> MapPrivately(int fd, uint64_t size);

}  // namespace loadstone::client

#endif  // LOADSTONE_CLIENT_CPP_MAPPING_H_
