#include "core/remote/http/range_request.h"

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/remote/http/retry.h"

namespace loadstone {
namespace {

// What a response says that it holds.
struct Extent {
  uint64_t begin = 0;
  uint64_t end = 0;
  uint64_t file_size = 0;
};

std::optional<Extent> ExtentOf(const HttpResponse& response, uint64_t size) {
  Extent extent = {0, size, size};
  // Some proxies give a range the status of a whole file.
  if (response.status == 200 && response.header("content-range").empty()) {
    // With no length to go by, at least do not take a login page for the file.
    const bool known =
        absl::SimpleAtoi(response.header("content-length"), &extent.file_size);
    if (known) return extent;
    if (response.header("content-type").starts_with("text/html")) return {};
    return Extent{0, size, size};
  }
  const std::vector<std::string> words =  // bytes FIRST-LAST/SIZE
      absl::StrSplit(response.header("content-range"), absl::ByAnyChar(" -/"));
  uint64_t last = 0;
  if ((response.status != 200 && response.status != 206) || words.size() != 4 ||
      !absl::SimpleAtoi(words[1], &extent.begin) ||
      !absl::SimpleAtoi(words[2], &last) ||
      !(words[3] == "*" || absl::SimpleAtoi(words[3], &extent.file_size)) ||
      extent.begin > last || last >= extent.file_size) {
    return std::nullopt;
  }
  extent.end = last + 1;
  return extent;
}

}  // namespace

void AskForRange(const RangeRequest& range, const std::string& name,
                 uint64_t size, const std::string& etag, HttpRequest& request) {
  request.headers["range"] =
      absl::StrCat("bytes=", range.begin, "-", range.end - 1);
  request.sink = [sink = range.sink, name, size, etag,
                  left = std::optional<Extent>()](
                     const HttpResponse& response,
                     absl::string_view bytes) mutable -> absl::StatusOr<bool> {
    if (!left) {
      left = ExtentOf(response, size);
      const std::string actual = BareEtag(response.header("etag"));
      if ((left && left->file_size != size) ||
          (!etag.empty() && !actual.empty() && actual != etag)) {
        return RemoteFileChanged(name);
      }
    }
    if (!left || bytes.size() > left->end - left->begin) {
      return TransientError(absl::StrCat("the answer for ", Quote(name),
                                         " is not the range that it claims"));
    }
    left->begin += bytes.size();
    return sink(left->begin - bytes.size(), bytes);
  };
}

absl::Status RemoteFileChanged(absl::string_view name) {
  return Error(reason::kModelChanged, Quote(name),
               " was replaced or deleted while it was being read; start again");
}

std::string BareEtag(absl::string_view etag) {
  return std::string(absl::StripSuffix(
      absl::StripPrefix(absl::StripPrefix(etag, "W/"), "\""), "\""));
}

}  // namespace loadstone
