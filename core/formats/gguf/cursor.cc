#include "core/formats/gguf/cursor.h"

#include "core/base/heap_meter.h"
#include "core/formats/common/checks.h"

namespace loadstone::gguf {

absl::Status Cursor::CheckRoom(uint64_t count, uint64_t size,
                               absl::string_view what) const {
  if (count > (file_.size() - position_) / size) {
    return Truncated("its GGUF header has ", count, " ", what, " at offset ",
                     position_, ", which do not fit its ", file_.size(),
                     " bytes");
  }
  return context_.limits().header_bytes.Check(position_ + count * size,
                                              "the size of the GGUF header");
}

absl::StatusOr<absl::string_view> Cursor::Bytes(uint64_t size) {
  // The first piece holds a header without a tokenizer.
  constexpr uint64_t kFirstPiece = 64 * kKiB;
  constexpr uint64_t kLeastLaterPiece = 2 * kMiB;
  constexpr uint64_t kReadsBetweenChecks = 4096;
  if (++reads_ % kReadsBetweenChecks == 0) RETURN_IF_ERROR(context_.Check());
  if (const uint64_t have = fetched_.size(); size > have - position_) {
    RETURN_IF_ERROR(CheckRoom(size, 1, "more bytes"));
    const uint64_t piece =
        have == 0 ? kFirstPiece : std::max(have, kLeastLaterPiece);
    const uint64_t end =
        std::min({std::max(have + piece, position_ + size), file_.size(),
                  context_.limits().header_bytes.value});
    RETURN_IF_ERROR(ExpectMemory(std::max(end, 2 * have), context_));
    fetched_.resize(end);
    RETURN_IF_ERROR(
        file_.Read(have, {fetched_.data() + have, end - have}, context_));
  }
  position_ += size;
  return absl::string_view(fetched_.data() + position_ - size, size);
}

absl::StatusOr<absl::string_view> Cursor::String() {
  ASSIGN_OR_RETURN(const uint64_t size, Number<uint64_t>());
  return Bytes(size);
}

}  // namespace loadstone::gguf
