#ifndef LOADSTONE_SERVER_SHARE_SHARED_LAYOUT_H_
#define LOADSTONE_SERVER_SHARE_SHARED_LAYOUT_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/io/descriptor.h"
#include "core/view/view.h"

namespace loadstone {

// A view as one file: its tensors in manifest order, then their index.
class SharedLayout {
 public:
  // `view` must outlive this.
  explicit SharedLayout(const ResolvedView& view);

  uint64_t index_offset() const { return index_offset_; }
  uint64_t size_bytes() const { return index_offset_ + index_.size(); }

  // Fills a new memory file on several threads and seals it against change.
  absl::StatusOr<Descriptor> MakeSealedFile(const Context& context) const;

 private:
  struct Placed {
    uint64_t offset;
    const NamedTensor* tensor;
  };

  absl::Status WriteTensors(const Descriptor& file,
                            const Context& context) const;
  // Divides the file into windows, each of which one thread fills at once, and
  // returns their edges. No edge falls within the rows of a transposed tensor
  // that are fastest to fill together (see PreferredFillBytes()).
  std::vector<uint64_t> WindowEdges() const;
  absl::Status FillWindow(uint64_t begin, absl::Span<char> window,
                          const Context& context) const;

  std::vector<Placed> placed_;  // Without aliases, by offset.
  uint64_t index_offset_ = 0;
  std::string index_;
};

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_SHARE_SHARED_LAYOUT_H_
