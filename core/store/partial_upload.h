#ifndef LOADSTONE_CORE_STORE_PARTIAL_UPLOAD_H_
#define LOADSTONE_CORE_STORE_PARTIAL_UPLOAD_H_

#include <cstdint>
#include <future>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/store/background_hash.h"
#include "core/store/staged_file.h"
#include "core/store/usage.h"

namespace loadstone {

// The bytes of an upload so far, with their digest. They count towards `usage`
// until this is destroyed. Not thread-safe.
class PartialUpload {
 public:
  PartialUpload(StagedFile file, Usage& usage)
      : file_(std::move(file)), usage_(usage) {}
  PartialUpload(const PartialUpload&) = delete;
  PartialUpload& operator=(const PartialUpload&) = delete;
  ~PartialUpload();

  const StagedFile& file() const { return file_; }

  // STORE_FULL unless both the quota and the disk have room for `bytes` more.
  absl::Status CheckRoom(uint64_t bytes) const;

  // Takes `data` if it succeeds, and changes nothing if it fails. Hashing and
  // the disk's work go on after it returns.
  absl::Status Append(std::string& data);

  // Whether the file has these bytes at `offset`.
  absl::StatusOr<bool> Holds(uint64_t offset, absl::string_view bytes) const;

  std::string Digest() { return hash_.Hex(); }
  uint32_t crc32c() const { return crc32c_; }

  // Waits for the flush that Append() may have started. Call it before storing
  // the file: the kernel reports a failed write only once, so a later fsync()
  // would succeed.
  absl::Status AwaitFlush();

  // From now on the bytes count as the blob with their digest.
  void MarkStored();

 private:
  // Starts writing to the disk in the background, so that the final fsync() has
  // little left to do.
  void StartFlush();

  StagedFile file_;
  Usage& usage_;
  // The disk has been told to write the bytes before this.
  uint64_t flushed_ = 0;
  std::future<absl::Status> flushing_;
  absl::Status flush_failure_;
  bool stored_ = false;
  uint32_t crc32c_ = 0;
  BackgroundHash hash_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_STORE_PARTIAL_UPLOAD_H_
