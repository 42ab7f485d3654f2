#ifndef LOADSTONE_CORE_TENSOR_SEQUENTIAL_FILLER_H_
#define LOADSTONE_CORE_TENSOR_SEQUENTIAL_FILLER_H_

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "core/base/context.h"
#include "core/io/band_pool.h"
#include "core/io/read_ahead.h"
#include "core/tensor/lazy_tensor.h"

namespace loadstone {

// Fills tensors in order and a little at a time, about as fast as Fill() does
// a lot at once: small tensors share their reads, and a transposed one is
// filled ahead into a band. Not thread-safe.
class SequentialFiller {
 public:
  // How long a band may be held while waiting for the consumer.
  static constexpr absl::Duration kPatience = absl::Milliseconds(250);

  // Both must outlive this.
  SequentialFiller(BandPool& bands, const Context& context)
      : bands_(bands), context_(context) {}

  // As loadstone::Fill(). `end` is how far into the tensor the calls that
  // follow are expected to go.
  absl::Status Fill(const LazyTensor& tensor, uint64_t offset, uint64_t end,
                    absl::Span<char> destination);

  bool holds_band() const { return !unread_.empty(); }
  // Reports a wait for the consumer. A slow one loses its band, and gets ever
  // smaller ones so that little is filled twice.
  void NoteWait(absl::Duration wait);

 private:
  // Leaves `unread_` empty if no band is worth having, or to be had.
  absl::Status FillBand(const LazyTensor& tensor, uint64_t offset, uint64_t end,
                        uint64_t needed_bytes);
  void DropBand();

  BandPool& bands_;
  const Context& context_;
  ReadAhead read_ahead_;

  BandPool::Band band_;
  // The part of the band that holds the bytes of `tensor_` from `offset_` on.
  absl::string_view unread_;
  std::optional<LazyTensor> tensor_;
  uint64_t offset_ = 0;
  // For the consumer, since the band was filled.
  absl::Duration waited_;
  uint64_t most_band_bytes_ = BandPool::kLargestBytes;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_TENSOR_SEQUENTIAL_FILLER_H_
