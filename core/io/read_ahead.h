#ifndef LOADSTONE_CORE_IO_READ_AHEAD_H_
#define LOADSTONE_CORE_IO_READ_AHEAD_H_

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/base/context.h"
#include "core/io/byte_file.h"

namespace loadstone {

// Serves one reader's small reads from fewer, larger ones for as long as they
// follow each other through a file. Scattered reads are passed on as they are.
// Not thread-safe.
class ReadAhead {
 public:
  // As ByteFile::Read(). Bytes that were read earlier are still those of the
  // file's version, so they are served even if it has changed since.
  absl::Status Read(const ByteFile& file, uint64_t offset,
                    absl::Span<char> destination, const Context& context);

 private:
  // `buffered_` holds that file's bytes from `begin_` on.
  std::string identity_;
  uint64_t begin_ = 0;
  absl::string_view buffered_;
  std::string buffer_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_IO_READ_AHEAD_H_
