#include "client/cpp/file_receiver.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "client/cpp/errors.h"
#include "core/base/digest.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace loadstone::client {
namespace {

absl::Status DamagedFile(absl::string_view path, absl::string_view how) {
  return BadAnswer(absl::StrCat("the file ", Quote(path), " ", how));
}

bool StaysInside(absl::string_view path) {
  for (const absl::string_view segment : absl::StrSplit(path, '/')) {
    if (segment.empty() || segment == "." || segment == "..") return false;
  }
  return !absl::StrContains(path, '\0');
}

}  // namespace

FileReceiver::FileReceiver(FileSink& sink, bool checksums,
                           std::vector<ExpectedFile> expected)
    : sink_(sink), checksums_(checksums), expected_(std::move(expected)) {
  for (const ExpectedFile& file : expected_) total_bytes_ += file.size_bytes;
}

absl::Status FileReceiver::Accept(const v1::FileChunk& chunk) {
  if (!started() || chunk.path() != position_.path()) {
    RETURN_IF_ERROR(Begin(chunk));
  }
  const std::string& data = chunk.data();
  if (chunk.offset() != position_.offset() ||
      data.size() > size_ - chunk.offset()) {
    return DamagedFile(chunk.path(), "has a chunk out of place");
  }
  if (checksums_ && !data.empty() && chunk.crc32c() != Crc32c(data)) {
    return DamagedFile(chunk.path(), "fails its checksum");
  }
  RETURN_IF_ERROR(sink_.Append(data));
  position_.set_offset(chunk.offset() + data.size());
  done_bytes_ += data.size();
  return absl::OkStatus();
}

absl::Status FileReceiver::CheckComplete() const {
  if (begun_count_ < expected_.size()) {
    return DamagedFile(expected_[begun_count_].path, "is missing");
  }
  return started() ? CheckCurrentIsWhole() : BadAnswer("it has no file");
}

absl::Status FileReceiver::Begin(const v1::FileChunk& chunk) {
  RETURN_IF_ERROR(CheckCurrentIsWhole());
  const std::string& path = chunk.path();
  if (!StaysInside(path)) return DamagedFile(path, "leads out of its folder");
  if (!chunk.has_size_bytes()) return DamagedFile(path, "has no size");
  if (expected_.empty()) {
    total_bytes_ += chunk.size_bytes();
  } else if (begun_count_ == expected_.size() ||
             expected_[begun_count_].path != path ||
             expected_[begun_count_].size_bytes != chunk.size_bytes()) {
    return DamagedFile(path, "is not as listed");
  }
  RETURN_IF_ERROR(sink_.Begin(path));
  ++begun_count_;
  position_.set_path(path);
  position_.set_offset(0);
  size_ = chunk.size_bytes();
  return absl::OkStatus();
}

absl::Status FileReceiver::CheckCurrentIsWhole() const {
  if (position_.offset() == size_) return absl::OkStatus();
  return DamagedFile(position_.path(), "ends early");
}

}  // namespace loadstone::client
