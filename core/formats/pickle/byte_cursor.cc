#include "core/formats/pickle/byte_cursor.h"

#include <algorithm>
#include <utility>

#include "core/formats/common/checks.h"

namespace loadstone::pickle {
namespace {

constexpr uint64_t kFirstReadBytes = 16 * kKiB;
constexpr uint64_t kLargestReadBytes = 4 * kMiB;

}  // namespace

ByteCursor::ByteCursor(FileRange range, const Context& context)
    : context_(context),
      unread_(std::move(range)),
      next_read_bytes_(kFirstReadBytes) {}

ByteCursor::ByteCursor(FilePtr file, std::string contents,
                       const Context& context)
    : ByteCursor({std::move(file), contents.size(), 0}, context) {
  buffer_ = std::move(contents);
  window_ = buffer_;
  loaded_bytes_ = buffer_.size();
}

absl::Status ByteCursor::CheckRemaining(uint64_t count) const {
  if (count <= remaining()) return absl::OkStatus();
  return Truncated(count, " bytes are needed at offset ",
                   unread_.offset - window_.size(), ", where ", remaining(),
                   " are left");
}

absl::Status ByteCursor::Refill(uint64_t count) {
  RETURN_IF_ERROR(CheckRemaining(count));
  const Limit& limit = context_.limits().header_bytes;
  const uint64_t kept = window_.size();
  RETURN_IF_ERROR(
      limit.Check(loaded_bytes_ + count - kept, "the pickle's size"));
  // Doubling what is kept makes a long line cost linear time.
  const uint64_t size =
      std::min({std::max({count - kept, kept, next_read_bytes_}), unread_.size,
                limit.value - loaded_bytes_});
  buffer_.erase(0, buffer_.size() - kept);
  buffer_.resize(kept + size);
  window_ = buffer_;
  RETURN_IF_ERROR(unread_.file->Read(unread_.offset,
                                     {buffer_.data() + kept, size}, context_));
  unread_.offset += size;
  unread_.size -= size;
  loaded_bytes_ += size;
  next_read_bytes_ = std::min(8 * next_read_bytes_, kLargestReadBytes);
  return absl::OkStatus();
}

absl::StatusOr<absl::string_view> ByteCursor::TakeLine() {
  size_t end = window_.find('\n');
  while (end == absl::string_view::npos) {
    RETURN_IF_ERROR(Refill(window_.size() + 1));
    end = window_.find('\n');
  }
  const absl::string_view line = window_.substr(0, end);
  window_.remove_prefix(end + 1);
  return line;
}

absl::StatusOr<FileRange> ByteCursor::Skip(uint64_t count) {
  RETURN_IF_ERROR(CheckRemaining(count));
  FileRange skipped{unread_.file, unread_.offset - window_.size(), count};
  const uint64_t buffered = std::min<uint64_t>(count, window_.size());
  window_.remove_prefix(buffered);
  loaded_bytes_ -= buffered;
  if (buffered < count) {
    unread_.offset += count - buffered;
    unread_.size -= count - buffered;
    next_read_bytes_ = kFirstReadBytes;
  }
  return skipped;
}

}  // namespace loadstone::pickle
