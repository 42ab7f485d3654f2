#ifndef LOADSTONE_CORE_IO_DESCRIPTOR_H_
#define LOADSTONE_CORE_IO_DESCRIPTOR_H_

#include <cstdint>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace loadstone {

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  // A negative `fd`, as a failed call returns, gives an invalid descriptor.
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  bool valid() const { return fd_ >= 0; }
  int get() const { return fd_; }

  // Returns the count of bytes read, which is short only at the file's end.
  absl::StatusOr<size_t> ReadAt(uint64_t offset,
                                absl::Span<char> destination) const;
  absl::Status WriteAt(uint64_t offset, absl::string_view bytes) const;

 private:
  int fd_ = -1;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_IO_DESCRIPTOR_H_
