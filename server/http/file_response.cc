#include "server/http/file_response.h"

#include <algorithm>
#include <optional>
#include <string>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "core/base/status.h"

namespace loadstone::http {
namespace {

// A number too large to hold is past the end of any file.
std::optional<uint64_t> ParsePosition(absl::string_view digits) {
  if (digits.empty() || !absl::c_all_of(digits, absl::ascii_isdigit))
    return std::nullopt;
  uint64_t position = 0;
  return absl::SimpleAtoi(digits, &position) ? position : UINT64_MAX;
}

// Whether a header that lists ETags has `etag`. S3's clients may omit quotes.
bool ListsEtag(absl::string_view header, absl::string_view etag) {
  return header == "*" || absl::StrContains(header, etag);
}

absl::Status ForEachRun(const OutputFile& file, const ByteRange& range,
                        LazyBody::RunSink sink) {
  uint64_t skipped = range.offset;
  uint64_t wanted = range.length;
  for (const OutputFile::Piece& piece : file.pieces()) {
    if (wanted == 0) break;
    const uint64_t size = piece.content.size_bytes();
    const uint64_t begin = std::min(skipped, size);
    const uint64_t count = std::min(size - begin, wanted);
    skipped -= begin;
    wanted -= count;
    RETURN_IF_ERROR(sink({piece.content, begin, begin + count, piece.name}));
  }
  return absl::OkStatus();
}

}  // namespace

ByteRange ParseRange(absl::string_view header, uint64_t size) {
  constexpr absl::string_view kUnit = "bytes=";
  const ByteRange whole = {ByteRange::Kind::kWhole, 0, size};
  const size_t dash = header.find('-');
  if (!absl::StartsWithIgnoreCase(header, kUnit) ||
      dash == absl::string_view::npos)
    return whole;
  const absl::string_view before =
      header.substr(kUnit.size(), dash - kUnit.size());
  const absl::string_view after = header.substr(dash + 1);
  const std::optional<uint64_t> first = ParsePosition(before);
  const std::optional<uint64_t> last = ParsePosition(after);

  uint64_t begin = 0;
  uint64_t end = size;
  if (before.empty() && last.has_value()) {  // "-N": the last N bytes.
    begin = size - std::min(*last, size);
  } else if (first.has_value() && after.empty()) {
    begin = *first;
  } else if (first.has_value() && last.has_value() && *first <= *last) {
    begin = *first;
    end = *last < size ? *last + 1 : size;
  } else {
    return whole;
  }
  if (begin >= end) return {ByteRange::Kind::kUnsatisfiable};
  return {ByteRange::Kind::kPart, begin, end - begin};
}

Response FileResponse(const Request& request,
                      const std::shared_ptr<const ModelFolder>& folder,
                      size_t index) {
  const OutputFile& file = folder->files()[index];
  const std::string& etag = folder->etag(index);
  const std::string quoted = absl::StrCat("\"", etag, "\"");
  Response response = {
      .headers = {{"ETag", quoted}, {"Accept-Ranges", "bytes"}}};
  if (const absl::string_view wanted = request.Header("if-match");
      !wanted.empty() && !ListsEtag(wanted, etag)) {
    response.status = 412;
    response.outcome = Error(reason::kModelChanged,
                             "the file no longer has that ETag; start again");
    return response;
  }
  if (ListsEtag(request.Header("if-none-match"), etag)) {
    response.status = 304;
    return response;
  }

  // A client that holds part of another version gets all of this one.
  const absl::string_view held = request.Header("if-range");
  const uint64_t size = file.size_bytes();
  const ByteRange range = ParseRange(
      held.empty() || held == quoted ? request.Header("range") : "", size);
  if (range.kind == ByteRange::Kind::kUnsatisfiable) {
    response.status = 416;
    response.AddHeader("Content-Range", absl::StrCat("bytes */", size));
    response.outcome =
        Error(reason::kRangeOutOfBounds, "the range has none of the file's ",
              size, " bytes");
    return response;
  }
  if (range.kind == ByteRange::Kind::kPart) {
    response.status = 206;
    response.AddHeader(
        "Content-Range",
        absl::StrCat("bytes ", range.offset, "-",
                     range.offset + range.length - 1, "/", size));
  }
  response.AddHeader("Content-Type", "application/octet-stream");
  response.lazy.data_bytes = range.length;
  response.lazy.for_each_run = [folder, index, range](LazyBody::RunSink sink) {
    return ForEachRun(folder->files()[index], range, sink);
  };
  return response;
}

}  // namespace loadstone::http
