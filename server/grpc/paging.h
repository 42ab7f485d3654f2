#ifndef LOADSTONE_SERVER_GRPC_PAGING_H_
#define LOADSTONE_SERVER_GRPC_PAGING_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/limits.h"

namespace loadstone {

// Chooses one page of a response that has several lists, such as warnings and
// then tensors. The lists are paged as if they were joined, and a token holds a
// position in that whole. For every page, the handler calls BeginList() for
// each list in the same order, and then Take() for its items until one is
// refused.
class Page {
 public:
  // Whether an item counts against the request's page size.
  enum Counting { kUncounted, kCounted };

  // What a page's items may take of a default 4 MiB message.
  static constexpr uint64_t kMaxBytes = 4 * kMiB - 64 * kKiB;

  // `max_counted` is the request's page size. MODEL_CHANGED if `token` was
  // given out with another fingerprint.
  static absl::StatusOr<Page> Open(absl::string_view token, int32_t max_counted,
                                   absl::string_view fingerprint);

  // Moves on to a list of `size` items, and returns the index of the first that
  // no earlier page had.
  size_t BeginList(size_t size);
  // Says whether the list's next item, of `bytes`, is on this page.
  bool Take(uint64_t bytes, Counting counting);

  // Empty if this page ends the last list.
  std::string NextToken() const;

 private:
  Page() = default;

  std::string fingerprint_;
  uint64_t position_ = 0;  // Of the next item, through all the lists.
  uint64_t list_end_ = 0;
  uint64_t counted_left_ = 0;
  uint64_t bytes_ = 0;
  bool full_ = false;
};

// INVALID_REQUEST if `page_size` is negative.
absl::Status CheckPageSize(int32_t page_size);

// A token is opaque text that holds `content`.
std::string EncodePageToken(absl::string_view content);
absl::StatusOr<std::string> DecodePageToken(absl::string_view token);

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_GRPC_PAGING_H_
