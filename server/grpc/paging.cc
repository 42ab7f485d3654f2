#include "server/grpc/paging.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "core/base/status.h"

namespace loadstone {
namespace {

constexpr uint64_t kItemFramingBytes = 16;
constexpr absl::string_view kTokenVersion = "v1:";

absl::Status InvalidToken() {
  return Error(reason::kInvalidPageToken,
               "the page token is not one that this call gave; pass "
               "next_page_token unchanged, or start again without one");
}

}  // namespace

absl::Status CheckPageSize(int32_t page_size) {
  if (page_size >= 0) return absl::OkStatus();
  return Error(reason::kInvalidRequest, "page_size is ", page_size,
               "; give a positive size, or zero for the default");
}

std::string EncodePageToken(absl::string_view content) {
  return absl::WebSafeBase64Escape(absl::StrCat(kTokenVersion, content));
}

absl::StatusOr<std::string> DecodePageToken(absl::string_view token) {
  std::string decoded;
  if (!absl::WebSafeBase64Unescape(token, &decoded) ||
      !absl::StartsWith(decoded, kTokenVersion)) {
    return InvalidToken();
  }
  return decoded.substr(kTokenVersion.size());
}

absl::StatusOr<Page> Page::Open(absl::string_view token, int32_t max_counted,
                                absl::string_view fingerprint) {
  RETURN_IF_ERROR(CheckPageSize(max_counted));
  Page page;
  page.fingerprint_ = std::string(fingerprint);
  page.counted_left_ = max_counted == 0 ? UINT64_MAX : max_counted;
  if (token.empty()) return page;
  ASSIGN_OR_RETURN(const std::string content, DecodePageToken(token));
  const std::pair<absl::string_view, absl::string_view> parts =
      absl::StrSplit(content, ':');
  if (!absl::SimpleAtoi(parts.first, &page.position_)) return InvalidToken();
  if (parts.second != fingerprint) {
    return Error(reason::kModelChanged,
                 "the model or the view is not the one that the page token was "
                 "given for; start again from the first page");
  }
  return page;
}

size_t Page::BeginList(size_t size) {
  const uint64_t start = std::exchange(list_end_, list_end_ + size);
  return full_ ? size : std::min<uint64_t>(position_ - start, size);
}

bool Page::Take(uint64_t bytes, Counting counting) {
  if (counting == kCounted) full_ |= counted_left_-- == 0;
  bytes += kItemFramingBytes;
  full_ |= bytes_ > 0 && bytes_ + bytes > kMaxBytes;
  if (full_) return false;
  bytes_ += bytes;
  ++position_;
  return true;
}

std::string Page::NextToken() const {
  return full_ ? EncodePageToken(absl::StrCat(position_, ":", fingerprint_))
               : "";
}

}  // namespace loadstone
