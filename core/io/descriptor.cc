#include "core/io/descriptor.h"

#include <unistd.h>

#include <cerrno>

#include "core/base/status.h"

namespace loadstone {

Descriptor::~Descriptor() {
  if (valid()) close(fd_);
}

absl::StatusOr<size_t> Descriptor::ReadAt(uint64_t offset,
                                          absl::Span<char> destination) const {
  size_t done = 0;
  while (done < destination.size()) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(pread(fd_, destination.data() + done,
                                 destination.size() - done, offset + done));
    if (count < 0) return SystemError(errno, "read a file");
    if (count == 0) break;
    done += count;
  }
  return done;
}

absl::Status Descriptor::WriteAt(uint64_t offset,
                                 absl::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(pwrite(fd_, bytes.data(), bytes.size(), offset));
    if (count < 0) return SystemError(errno, "write a file");
    bytes.remove_prefix(count);
    offset += count;
  }
  return absl::OkStatus();
}

}  // namespace loadstone
