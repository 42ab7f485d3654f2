#ifndef LOADSTONE_CLIENT_CPP_FILE_RECEIVER_H_
#define LOADSTONE_CLIENT_CPP_FILE_RECEIVER_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "loadstone/v1/file.pb.h"

namespace loadstone::client {

// Where received files go, one after another.
class FileSink {
 public:
  virtual ~FileSink() = default;

  // Ends the current file and starts one. `path` is relative, and has no part
  // that would lead out of a folder.
  virtual absl::Status Begin(const std::string& path) = 0;
  virtual absl::Status Append(absl::string_view bytes) = 0;
};

struct ExpectedFile {
  std::string path;
  uint64_t size_bytes = 0;
};

// Passes a stream of chunks on to a sink, checking that each file is whole and
// safely named. A failed check gives DATA_CORRUPTED. One receiver serves all
// the attempts at a download.
class FileReceiver {
 public:
  // Unless `expected` is empty, the stream must hold exactly those files, in
  // that order. `sink` must outlive this object.
  FileReceiver(FileSink& sink, bool checksums,
               std::vector<ExpectedFile> expected = {});

  absl::Status Accept(const v1::FileChunk& chunk);
  // Call this once the stream has ended.
  absl::Status CheckComplete() const;

  bool started() const { return begun_count_ > 0; }
  // Where a later attempt must resume.
  const v1::FilePosition& position() const { return position_; }
  uint64_t done_bytes() const { return done_bytes_; }
  // Of the expected files, or else of those that have begun.
  uint64_t total_bytes() const { return total_bytes_; }

 private:
  absl::Status Begin(const v1::FileChunk& chunk);
  absl::Status CheckCurrentIsWhole() const;

  FileSink& sink_;
  const bool checksums_;
  const std::vector<ExpectedFile> expected_;
  size_t begun_count_ = 0;
  v1::FilePosition position_;
  uint64_t size_ = 0;
  uint64_t done_bytes_ = 0;
  uint64_t total_bytes_ = 0;
};

}  // namespace loadstone::client

#endif  // LOADSTONE_CLIENT_CPP_FILE_RECEIVER_H_
