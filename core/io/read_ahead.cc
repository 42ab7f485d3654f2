#include "core/io/read_ahead.h"

#include <algorithm>

#include "core/base/arithmetic.h"
#include "core/base/limits.h"
#include "core/base/status.h"

namespace loadstone {
namespace {

// Reads of this size bypass the buffer: copying them a second time would cost
// about as much as the system calls that it saves.
constexpr uint64_t kLeastUnbufferedBytes = 16 * kKiB;
constexpr uint64_t kLargestBufferedBytes = 128 * kKiB;
// A read still counts as sequential after skipping this many bytes.
constexpr uint64_t kLargestSkippedBytes = 1 * kKiB;

}  // namespace

absl::Status ReadAhead::Read(const ByteFile& file, uint64_t offset,
                             absl::Span<char> destination,
                             const Context& context) {
  if (destination.size() >= kLeastUnbufferedBytes) {
    return file.Read(offset, destination, context);
  }
  const bool follows =
      offset >= begin_ &&
      offset - begin_ <= buffered_.size() + kLargestSkippedBytes &&
      file.identity() == identity_;
  if (!follows ||
      !RangeFits(offset - begin_, destination.size(), buffered_.size())) {
    RETURN_IF_ERROR(file.CheckRange(offset, destination.size()));
    const uint64_t grown = follows ? 2 * buffered_.size() : 0;
    const uint64_t size = std::max<uint64_t>(
        std::min({grown, kLargestBufferedBytes, file.size() - offset}),
        destination.size());
    buffered_ = {};
    if (buffer_.size() < size) buffer_.resize(size);
    RETURN_IF_ERROR(file.Read(offset, {buffer_.data(), size}, context));
    identity_ = file.identity();
    begin_ = offset;
    buffered_ = {buffer_.data(), size};
  }
  std::copy_n(buffered_.data() + (offset - begin_), destination.size(),
              destination.data());
  return absl::OkStatus();
}

}  // namespace loadstone
