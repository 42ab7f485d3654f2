#include "core/store/partial_upload.h"

#include <sys/statvfs.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <string>
#include <utility>

#include "core/base/digest.h"
#include "core/base/limits.h"
#include "core/base/status.h"

namespace loadstone {
namespace {

constexpr uint64_t kFlushBytes = 8 * kMiB;

}  // namespace

PartialUpload::~PartialUpload() {
  AwaitFlush().IgnoreError();
  unlink(file_.path.c_str());
  if (!stored_) usage_.RemoveStaged(file_.size);
}

absl::Status PartialUpload::CheckRoom(uint64_t bytes) const {
  RETURN_IF_ERROR(usage_.CheckRoom(bytes));
  struct statvfs disk = {};
  if (fstatvfs(file_.descriptor.get(), &disk) != 0) {
    return SystemError(errno, "examine the store's disk");
  }
  const uint64_t free_bytes = uint64_t{disk.f_bfree} * disk.f_frsize;
  // A file system without a fixed size reports no blocks at all.
  if (disk.f_blocks == 0 || bytes <= free_bytes) return absl::OkStatus();
  return Error(reason::kStoreFull, "the upload needs ", bytes,
               " bytes, but the server's disk has ", free_bytes,
               " free; delete models or free some disk space");
}

absl::Status PartialUpload::Append(std::string& data) {
  RETURN_IF_ERROR(flush_failure_);
  RETURN_IF_ERROR(usage_.AddStaged(data.size()));
  if (absl::Status written = file_.descriptor.WriteAt(file_.size, data);
      !written.ok()) {
    usage_.RemoveStaged(data.size());
    return written;
  }
  file_.size += data.size();
  crc32c_ = Crc32c(data, crc32c_);
  if (file_.size - flushed_ >= kFlushBytes) StartFlush();
  hash_.Update(std::move(data));
  return absl::OkStatus();
}

absl::StatusOr<bool> PartialUpload::Holds(uint64_t offset,
                                          absl::string_view bytes) const {
  std::string held(bytes.size(), '\0');
  ASSIGN_OR_RETURN(const size_t count,
                   file_.descriptor.ReadAt(offset, absl::MakeSpan(held)));
  return count == bytes.size() && held == bytes;
}

void PartialUpload::MarkStored() {
  usage_.MoveToBlob(Digest(), file_.size);
  stored_ = true;
}

void PartialUpload::StartFlush() {
  if (flushing_.valid() && flushing_.wait_for(std::chrono::seconds(0)) ==
                               std::future_status::timeout) {
    return;
  }
  if (!AwaitFlush().ok()) return;
  flushed_ = file_.size;
  flushing_ = std::async([file = file_.descriptor.get()] {
    return fdatasync(file) == 0 ? absl::OkStatus()
                                : SystemError(errno, "write an upload to disk");
  });
}

absl::Status PartialUpload::AwaitFlush() {
  if (flushing_.valid()) flush_failure_.Update(flushing_.get());
  return flush_failure_;
}

}  // namespace loadstone
