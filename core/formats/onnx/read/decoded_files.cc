#include "core/formats/onnx/read/decoded_files.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

#include "core/base/status.h"

namespace loadstone::onnx {
namespace {

constexpr uint64_t kVarintsPerBlock = 8192;
constexpr uint64_t kScanBytes = kMiB;

// Copies what `range` asks for of `bytes`, which lie at `offset`.
void CopyOverlap(absl::string_view bytes, uint64_t offset,
                 const ReadRange& range) {
  const uint64_t begin = std::max(offset, range.offset);
  const uint64_t end = std::min<uint64_t>(
      offset + bytes.size(), range.offset + range.destination.size());
  if (begin >= end) return;
  std::memcpy(range.destination.data() + (begin - range.offset),
              bytes.data() + (begin - offset), end - begin);
}

class DerivedFile : public ByteFile {
 public:
  DerivedFile(const ByteFile& origin, uint64_t size)
      : name_(origin.name()), identity_(origin.identity()), size_(size) {}

  const std::string& name() const override { return name_; }
  uint64_t size() const override { return size_; }
  const std::string& identity() const override { return identity_; }

 private:
  const std::string name_;
  const std::string identity_;
  const uint64_t size_;
};

class VarintFile final : public DerivedFile {
 public:
  // `bounds` has where each block starts, and where the last one ends.
  VarintFile(FilePtr file, std::vector<uint64_t> bounds, uint64_t count,
             int width)
      : DerivedFile(*file, count * width),
        file_(std::move(file)),
        bounds_(std::move(bounds)),
        width_(width) {}

 private:
  absl::Status ReadChecked(absl::Span<const ReadRange> ranges,
                           const Context& context) const override {
    const uint64_t block_bytes = kVarintsPerBlock * width_;
    std::string decoded;
    uint64_t decoded_block = bounds_.size();
    for (const ReadRange& range : ranges) {
      const uint64_t end = range.offset + range.destination.size();
      for (uint64_t block = range.offset / block_bytes;
           block * block_bytes < end; ++block) {
        if (std::exchange(decoded_block, block) != block) {
          ASSIGN_OR_RETURN(decoded, Decode(block, context));
        }
        CopyOverlap(decoded, block * block_bytes, range);
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> Decode(uint64_t block,
                                     const Context& context) const {
    ASSIGN_OR_RETURN(
        const std::string packed,
        file_->ReadString(bounds_[block], bounds_[block + 1] - bounds_[block],
                          context));
    std::string decoded;
    absl::string_view rest = packed;
    for (uint64_t value = 0; TakeVarint(rest, value);) {
      decoded.append(reinterpret_cast<const char*>(&value), width_);
    }
    return decoded;
  }

  const FilePtr file_;
  const std::vector<uint64_t> bounds_;
  const int width_;
};

class SparseFile final : public DerivedFile {
 public:
  SparseFile(const ByteFile& origin, uint64_t size, int width,
             std::vector<int64_t> positions, std::string values)
      : DerivedFile(origin, size),
        width_(width),
        positions_(std::move(positions)),
        values_(std::move(values)) {}

 private:
  absl::Status ReadChecked(absl::Span<const ReadRange> ranges,
                           const Context&) const override {
    for (const ReadRange& range : ranges) {
      std::fill(range.destination.begin(), range.destination.end(), 0);
      const uint64_t end = range.offset + range.destination.size();
      size_t i = std::lower_bound(positions_.begin(), positions_.end(),
                                  static_cast<int64_t>(range.offset / width_)) -
                 positions_.begin();
      for (; i < positions_.size() && positions_[i] * width_ < end; ++i) {
        CopyOverlap(absl::string_view(values_).substr(i * width_, width_),
                    positions_[i] * width_, range);
      }
    }
    return absl::OkStatus();
  }

  const uint64_t width_;
  const std::vector<int64_t> positions_;
  const std::string values_;
};

}  // namespace

absl::StatusOr<FilePtr> DecodeVarints(FilePtr file, Extent extent, int width,
                                      const Context& context) {
  std::vector<uint64_t> bounds = {extent.begin};
  uint64_t count = 0;
  uint64_t unfinished = 0;
  for (uint64_t offset = extent.begin;
       offset < extent.end && unfinished < kMaxVarintBytes;) {
    RETURN_IF_ERROR(context.Check());
    ASSIGN_OR_RETURN(
        const std::string bytes,
        file->ReadString(offset, std::min(kScanBytes, extent.end - offset),
                         context));
    for (const char byte : bytes) {
      ++offset;
      unfinished = (byte & 0x80) != 0 ? unfinished + 1 : 0;
      if (unfinished == kMaxVarintBytes) break;
      if (unfinished == 0 && ++count % kVarintsPerBlock == 0) {
        bounds.push_back(offset);
      }
    }
  }
  if (unfinished != 0) {
    return Error(reason::kFileMalformed,
                 "a number in its data has no end; export the model again");
  }
  bounds.push_back(extent.end);
  return std::make_shared<VarintFile>(std::move(file), std::move(bounds), count,
                                      width);
}

FilePtr ScatterOverZeros(const ByteFile& origin, uint64_t size, int width,
                         std::vector<int64_t> positions, std::string values) {
  return std::make_shared<SparseFile>(origin, size, width, std::move(positions),
                                      std::move(values));
}

}  // namespace loadstone::onnx
