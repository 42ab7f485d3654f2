#ifndef LOADSTONE_CORE_FORMATS_PICKLE_BYTE_CURSOR_H_
#define LOADSTONE_CORE_FORMATS_PICKLE_BYTE_CURSOR_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/context.h"
#include "core/base/status.h"
#include "core/formats/common/file_range.h"
#include "core/formats/common/little_endian.h"

namespace loadstone::pickle {

// Reads a range of a file from front to back, in reads that grow as it goes on.
// Views stay valid until the next call. Passing the end is FILE_TRUNCATED, and
// taking more than a header may hold is LIMIT_EXCEEDED.
class ByteCursor {
 public:
  ByteCursor(FileRange range, const Context& context);
  // For a file whose `contents` are at hand already.
  ByteCursor(FilePtr file, std::string contents, const Context& context);
  ByteCursor(const ByteCursor&) = delete;
  ByteCursor& operator=(const ByteCursor&) = delete;

  uint64_t remaining() const { return window_.size() + unread_.size; }

  absl::StatusOr<absl::string_view> Take(uint64_t count) {
    if (count > window_.size()) RETURN_IF_ERROR(Refill(count));
    const absl::string_view bytes(window_.data(), count);
    window_.remove_prefix(count);
    return bytes;
  }
  template <typename T>
  absl::StatusOr<T> TakeNumber() {
    ASSIGN_OR_RETURN(const absl::string_view bytes, Take(sizeof(T)));
    return LoadLittleEndian<T>(bytes);
  }
  // Without its newline.
  absl::StatusOr<absl::string_view> TakeLine();
  // Passes over bytes without reading them.
  absl::StatusOr<FileRange> Skip(uint64_t count);

 private:
  absl::Status CheckRemaining(uint64_t count) const;
  // Makes the window hold at least `count` bytes.
  absl::Status Refill(uint64_t count);

  const Context& context_;
  // What follows the window.
  FileRange unread_;
  std::string buffer_;
  // The part of the buffer that has not been taken.
  absl::string_view window_;
  // Read and not skipped afterwards.
  uint64_t loaded_bytes_ = 0;
  uint64_t next_read_bytes_;
};

}  // namespace loadstone::pickle

#endif  // LOADSTONE_CORE_FORMATS_PICKLE_BYTE_CURSOR_H_
