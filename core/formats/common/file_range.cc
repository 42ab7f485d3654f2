#include "core/formats/common/file_range.h"

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"

namespace loadstone {
namespace {

class RangeFile final : public ByteFile {
 public:
  RangeFile(std::string name, FileRange range)
      : name_(std::move(name)),
        range_(std::move(range)),
        identity_(absl::StrCat(range_.file->identity(), "@", range_.offset, "+",
                               range_.size)) {}

  const std::string& name() const override { return name_; }
  uint64_t size() const override { return range_.size; }
  const std::string& identity() const override { return identity_; }
  std::optional<absl::string_view> InMemory() const override {
    const std::optional<absl::string_view> bytes = range_.file->InMemory();
    if (!bytes.has_value()) return std::nullopt;
    return bytes->substr(range_.offset, range_.size);
  }
  absl::StatusOr<DiskPlace> ImmutablePlace(
      ByteExtent extent, const Context& context) const override {
    extent.offset += range_.offset;
    return range_.file->ImmutablePlace(extent, context);
  }
  bool is_remote() const override { return range_.file->is_remote(); }
  bool Expect(absl::Span<const ByteExtent> extents,
              Expectations& expectations) const override {
    return range_.file->Expect(Shifted(extents, range_.offset), expectations);
  }
  absl::Status Fetch(absl::Span<const ByteExtent> extents,
                     const Context& context) const override {
    return range_.file->Fetch(Shifted(extents, range_.offset), context);
  }

 private:
  absl::Status ReadChecked(absl::Span<const ReadRange> ranges,
                           const Context& context) const override {
    std::vector<ReadRange> shifted(ranges.begin(), ranges.end());
    for (ReadRange& range : shifted) range.offset += range_.offset;
    return range_.file->Read(shifted, context);
  }
  absl::Status ReadInSequence(uint64_t offset, absl::Span<char> destination,
                              ReadAhead& read_ahead,
                              const Context& context) const override {
    return range_.file->Read(range_.offset + offset, destination, context,
                             &read_ahead);
  }

  const std::string name_;
  const FileRange range_;
  const std::string identity_;
};

}  // namespace

std::vector<ByteExtent> Shifted(absl::Span<const ByteExtent> extents,
                                uint64_t start, uint64_t doubt) {
  std::vector<ByteExtent> shifted;
  shifted.reserve(extents.size());
  for (const ByteExtent& extent : extents)
    shifted.push_back({start + extent.offset, extent.length + doubt});
  return shifted;
}

FilePtr MakeRangeFile(std::string name, FileRange range) {
  return std::make_shared<RangeFile>(std::move(name), std::move(range));
}

}  // namespace loadstone
