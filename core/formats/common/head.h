#ifndef LOADSTONE_CORE_FORMATS_COMMON_HEAD_H_
#define LOADSTONE_CORE_FORMATS_COMMON_HEAD_H_

#include <algorithm>
#include <string>

#include "absl/status/statusor.h"
#include "core/base/context.h"
#include "core/base/limits.h"
#include "core/io/byte_file.h"

namespace loadstone {

inline constexpr uint64_t kHeadBytes = 4 * kKiB;

// The first bytes of a file, from which its format is told.
inline absl::StatusOr<std::string> ReadHead(const ByteFile& file,
                                            const Context& context) {
  return file.ReadString(0, std::min(file.size(), kHeadBytes), context);
}

}  // namespace loadstone

#endif  // LOADSTONE_CORE_FORMATS_COMMON_HEAD_H_
