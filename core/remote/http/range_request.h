#ifndef LOADSTONE_CORE_REMOTE_HTTP_RANGE_REQUEST_H_
#define LOADSTONE_CORE_REMOTE_HTTP_RANGE_REQUEST_H_

#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "core/base/context.h"
#include "core/remote/http/http.h"

namespace loadstone {

// Asks for a remote file's bytes from `begin` up to `end`.
struct RangeRequest {
  uint64_t begin = 0;
  uint64_t end = 0;
  // Takes consecutive pieces with their offsets, and says whether to go on. A
  // server may send less than was asked for, or the whole file.
  std::function<bool(uint64_t, absl::string_view)> sink;
};

// Makes one attempt at a range of one version of a file. Thread-safe.
using Fetcher =
    std::function<absl::Status(const RangeRequest&, const Context&)>;

// Makes `request` ask for `range` of the file called `name`. Its sink gives
// MODEL_CHANGED if the answer is from a file of another size than `size`, or
// with another ETag than `etag` (unless that is empty).
void AskForRange(const RangeRequest& range, const std::string& name,
                 uint64_t size, const std::string& etag, HttpRequest& request);

absl::Status RemoteFileChanged(absl::string_view name);

// An ETag without its quotes or "W/".
std::string BareEtag(absl::string_view etag);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_REMOTE_HTTP_RANGE_REQUEST_H_
