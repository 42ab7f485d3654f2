#include "core/io/byte_file.h"

#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "absl/base/call_once.h"
#include "core/base/arithmetic.h"
#include "core/base/digest.h"
#include "core/base/heap_meter.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace loadstone {
namespace {

class MemoryFile final : public ByteFile {
 public:
  MemoryFile(std::string name, std::string bytes)
      : name_(std::move(name)), bytes_(std::move(bytes)) {}

  const std::string& name() const override { return name_; }
  uint64_t size() const override { return bytes_.size(); }
  const std::string& identity() const override {
    absl::call_once(hashed_, [this] { identity_ = Sha256Hex(bytes_); });
    return identity_;
  }
  std::optional<absl::string_view> InMemory() const override { return bytes_; }

 private:
  absl::Status ReadChecked(absl::Span<const ReadRange> ranges,
                           const Context&) const override {
    for (const ReadRange& range : ranges) {
      std::copy_n(bytes_.data() + range.offset, range.destination.size(),
                  range.destination.data());
    }
    return absl::OkStatus();
  }

  const std::string name_;
  const std::string bytes_;
  mutable absl::once_flag hashed_;
  mutable std::string identity_;
};

}  // namespace

absl::Status ByteFile::CheckRange(uint64_t offset, uint64_t length) const {
  if (RangeFits(offset, length, size())) return absl::OkStatus();
  return Error(reason::kFileTruncated, Quote(name()), " is truncated: it has ",
               size(), " bytes, but ", length, " are needed at offset ", offset,
               "; download or copy it again");
}

absl::Status ByteFile::Read(absl::Span<const ReadRange> ranges,
                            const Context& context) const {
  for (const ReadRange& range : ranges) {
    RETURN_IF_ERROR(CheckRange(range.offset, range.destination.size()));
  }
  RETURN_IF_ERROR(context.Check());
  return ReadChecked(ranges, context);
}

absl::Status ByteFile::Read(uint64_t offset, absl::Span<char> destination,
                            const Context& context,
                            ReadAhead* read_ahead) const {
  if (read_ahead == nullptr)
    return Read({ReadRange{offset, destination}}, context);
  RETURN_IF_ERROR(CheckRange(offset, destination.size()));
  return ReadInSequence(offset, destination, *read_ahead, context);
}

absl::StatusOr<std::string> ByteFile::ReadString(uint64_t offset,
                                                 uint64_t length,
                                                 const Context& context) const {
  RETURN_IF_ERROR(CheckRange(offset, length));
  RETURN_IF_ERROR(ExpectMemory(length, context));
  std::string bytes(length, '\0');
  RETURN_IF_ERROR(Read(offset, absl::MakeSpan(bytes), context));
  return bytes;
}

absl::Status ByteFile::Fetch(absl::Span<const ByteExtent> extents,
                             const Context& context) const {
  constexpr uint64_t kStepBytes = 256 * kKiB;
  std::string scratch;
  for (const ByteExtent& extent : extents) {
    for (uint64_t done = 0; done < extent.length; done += kStepBytes) {
      scratch.resize(std::min(kStepBytes, extent.length - done));
      RETURN_IF_ERROR(
          Read(extent.offset + done, absl::MakeSpan(scratch), context));
    }
  }
  return absl::OkStatus();
}

FilePtr MakeMemoryFile(std::string name, std::string bytes) {
  return std::make_shared<MemoryFile>(std::move(name), std::move(bytes));
}

}  // namespace loadstone
