#include "core/tensor/sequential_filler.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/base/status.h"
#include "core/tensor/fill.h"

namespace loadstone {

absl::Status SequentialFiller::Fill(const LazyTensor& tensor, uint64_t offset,
                                    uint64_t end,
                                    absl::Span<char> destination) {
  if (holds_band() &&
      (offset != offset_ || &tensor.recipe() != &tensor_->recipe())) {
    DropBand();
  }
  while (!destination.empty()) {
    if (!holds_band()) {
      RETURN_IF_ERROR(FillBand(tensor, offset, end, destination.size()));
    }
    if (!holds_band()) {
      return loadstone::Fill(tensor, offset, destination, context_,
                             &read_ahead_);
    }
    const size_t count = std::min(destination.size(), unread_.size());
    std::memcpy(destination.data(), unread_.data(), count);
    destination.remove_prefix(count);
    unread_.remove_prefix(count);
    offset_ = offset += count;
    if (unread_.empty()) {
      // A consumer that took this band quickly may have one twice as large.
      if (waited_ < kPatience / 4) {
        most_band_bytes_ = std::max(most_band_bytes_, 2 * band_.size);
      }
      DropBand();
    }
  }
  return absl::OkStatus();
}

absl::Status SequentialFiller::FillBand(const LazyTensor& tensor,
                                        uint64_t offset, uint64_t end,
                                        uint64_t needed_bytes) {
  if (end <= offset + needed_bytes) return absl::OkStatus();
  // A band is worth having only if it holds more than this call needs.
  const auto size_within = [&](uint64_t most_bytes) {
    return std::min(PreferredFillBytes(tensor, offset, most_bytes),
                    end - offset);
  };
  if (size_within(BandPool::kLargestBytes) <= needed_bytes)
    return absl::OkStatus();
  // Even a very slow consumer gets the smallest useful band, so that it can
  // earn a larger one by speeding up.
  while (size_within(most_band_bytes_) <= needed_bytes) most_band_bytes_ *= 2;
  ASSIGN_OR_RETURN(BandPool::Band band,
                   bands_.Take(most_band_bytes_, context_));
  const uint64_t size = size_within(band.size);
  if (size <= needed_bytes) return absl::OkStatus();
  RETURN_IF_ERROR(
      loadstone::Fill(tensor, offset, {band.bytes.get(), size}, context_));
  band_ = std::move(band);
  unread_ = {band_.bytes.get(), size};
  tensor_ = tensor;
  offset_ = offset;
  waited_ = absl::ZeroDuration();
  return absl::OkStatus();
}

void SequentialFiller::NoteWait(absl::Duration wait) {
  if (!holds_band()) return;
  waited_ += wait;
  // One long wait costs the band. Many short ones do too, if another stream
  // wants it.
  if (wait >= kPatience || (waited_ >= kPatience && bands_.has_waiters())) {
    most_band_bytes_ = std::max(band_.size / 2, BandPool::kSmallestBytes);
    DropBand();
  }
}

void SequentialFiller::DropBand() {
  band_ = {};
  unread_ = {};
  tensor_.reset();
}

}  // namespace loadstone
