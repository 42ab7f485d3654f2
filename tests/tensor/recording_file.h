#ifndef LOADSTONE_TESTS_TENSOR_RECORDING_FILE_H_
#define LOADSTONE_TESTS_TENSOR_RECORDING_FILE_H_

#include <cstdint>
#include <string>
#include <utility>

#include "core/base/digest.h"
#include "core/io/byte_file.h"
#include "core/io/read_ahead.h"

namespace loadstone {

// A file that must be read, like one on disk, and counts what is asked of it.
class RecordingFile final : public ByteFile {
 public:
  explicit RecordingFile(std::string bytes) : bytes_(std::move(bytes)) {}

  const std::string& name() const override { return name_; }
  uint64_t size() const override { return bytes_.size(); }
  const std::string& identity() const override { return identity_; }

  absl::Status ReadInSequence(uint64_t offset, absl::Span<char> destination,
                              ReadAhead& read_ahead,
                              const Context& context) const override {
    return read_ahead.Read(*this, offset, destination, context);
  }

  uint64_t calls() const { return calls_; }
  uint64_t ranges() const { return ranges_; }
  uint64_t bytes_read() const { return bytes_read_; }

 private:
  absl::Status ReadChecked(absl::Span<const ReadRange> ranges,
                           const Context&) const override {
    ++calls_;
    ranges_ += ranges.size();
    for (const ReadRange& range : ranges) {
      bytes_read_ += bytes_.copy(range.destination.data(),
                                 range.destination.size(), range.offset);
    }
    return absl::OkStatus();
  }

  const std::string name_ = "recorded";
  const std::string identity_ = RandomHex(8);
  const std::string bytes_;
  mutable uint64_t calls_ = 0;
  mutable uint64_t ranges_ = 0;
  mutable uint64_t bytes_read_ = 0;
};

}  // namespace loadstone

#endif  // LOADSTONE_TESTS_TENSOR_RECORDING_FILE_H_
