#include "client/cpp/bytes_requests.h"

#include "client/cpp/cluster.h"
#include "core/base/digest.h"

namespace loadstone::client {

BytesRequests::BytesRequests(const Manifest& manifest, bool checksums) {
  starts_.reserve(manifest.tensors().size());
  Sha256 names;
  uint64_t position = 0;
  for (const v1::TensorInfo& info : manifest.tensors()) {
    starts_[info.name()] = position;
    position += info.size_bytes();
    names.Update({info.name().c_str(), info.name().size() + 1});
  }
  Pin(without_ranges_, manifest.contents());
  *without_ranges_.mutable_view() = manifest.view();
  without_ranges_.set_checksums(checksums);
  without_ranges_.set_names_sha256(names.Hex());
}

v1::TensorBytesRequest BytesRequests::For(
    absl::Span<const Range> ranges) const {
  v1::TensorBytesRequest request = without_ranges_;
  v1::TensorBytesRequest::Range* last = nullptr;
  for (const Range& range : ranges) {
    const uint64_t start = starts_.at(range.name) + range.offset;
    if (last == nullptr || last->offset() + last->length() != start) {
      last = request.add_ranges();
      last->set_offset(start);
    }
    last->set_length(last->length() + range.buffer.size());
  }
  return request;
}

}  // namespace loadstone::client
