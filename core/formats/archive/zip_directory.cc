// Record layouts are those of PKWARE's APPNOTE, sections 4.3 and 4.5.3.

#include "core/formats/archive/zip_directory.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "core/base/arithmetic.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/common/checks.h"
#include "core/formats/common/little_endian.h"

namespace loadstone {
namespace {

constexpr absl::string_view kEndSignature = "PK\5\6";
constexpr uint64_t kEndBytes = 22;
constexpr uint64_t kZip64LocatorBytes = 20;
constexpr uint64_t kZip64EndBytes = 56;
constexpr uint64_t kCentralHeaderBytes = 46;
constexpr uint64_t kMaxCommentBytes = 0xFFFF;
// Stands in a 32-bit field for a value that a zip64 field gives.
constexpr uint64_t kSeeZip64 = 0xFFFFFFFF;

struct DirectoryPlace {
  uint64_t offset;
  uint64_t size;
  uint64_t entry_count;
};

absl::StatusOr<DirectoryPlace> ReadZip64End(const ByteFile& archive,
                                            uint64_t offset,
                                            const Context& context) {
  ASSIGN_OR_RETURN(const std::string end,
                   archive.ReadString(offset, kZip64EndBytes, context));
  if (!absl::StartsWith(end, "PK\6\6")) {
    return Malformed("the zip64 end record is not where it should be");
  }
  return DirectoryPlace{.offset = LoadLittleEndian<uint64_t>(end, 48),
                        .size = LoadLittleEndian<uint64_t>(end, 40),
                        .entry_count = LoadLittleEndian<uint64_t>(end, 32)};
}

// An archive's offsets count from its own start. So if its last records lie at
// `actual` where it says `claimed`, the difference is where it starts.
absl::Status CheckNotAppended(const ByteFile& archive, uint64_t claimed,
                              uint64_t actual, const Context& context) {
  constexpr absl::string_view kStart = "PK\3\4";
  if (actual <= claimed) return absl::OkStatus();
  ASSIGN_OR_RETURN(
      const std::string start,
      archive.ReadString(actual - claimed, kStart.size(), context));
  if (start != kStart) return absl::OkStatus();
  return Error(reason::kFormatUnsupported,
               "the file is several zip archives end to end; if it is a "
               ".distcp file of a distributed checkpoint, open or upload the "
               "whole folder that it came from, and otherwise save each "
               "checkpoint to a file of its own");
}

absl::StatusOr<DirectoryPlace> FindDirectory(const ByteFile& archive,
                                             const Context& context) {
  const uint64_t tail_size =
      std::min(archive.size(), kZip64EndBytes + kZip64LocatorBytes + kEndBytes +
                                   kMaxCommentBytes);
  ASSIGN_OR_RETURN(
      const std::string bytes,
      archive.ReadString(archive.size() - tail_size, tail_size, context));
  const absl::string_view tail = bytes;
  const size_t end = tail_size < kEndBytes
                         ? absl::string_view::npos
                         : tail.rfind(kEndSignature, tail_size - kEndBytes);
  if (end == absl::string_view::npos) {
    return Truncated("its zip directory, which comes last, is missing");
  }
  const uint64_t end_offset = archive.size() - tail_size + end;
  if (end >= kZip64LocatorBytes + kZip64EndBytes) {
    const absl::string_view locator = tail.substr(end - kZip64LocatorBytes);
    if (absl::StartsWith(locator, "PK\6\7")) {
      const auto offset = LoadLittleEndian<uint64_t>(locator, 8);
      RETURN_IF_ERROR(CheckNotAppended(
          archive, offset, end_offset - kZip64LocatorBytes - kZip64EndBytes,
          context));
      return ReadZip64End(archive, offset, context);
    }
  }
  const DirectoryPlace place{
      .offset = LoadLittleEndian<uint32_t>(tail, end + 16),
      .size = LoadLittleEndian<uint32_t>(tail, end + 12),
      .entry_count = LoadLittleEndian<uint16_t>(tail, end + 10)};
  RETURN_IF_ERROR(CheckNotAppended(archive, place.offset + place.size,
                                   end_offset, context));
  return place;
}

// A value that is missing stays kSeeZip64, which later checks refuse.
void ApplyZip64Field(absl::string_view extra, ZipEntry& entry) {
  constexpr uint16_t kZip64Id = 1;
  while (extra.size() >= 4) {
    const auto id = LoadLittleEndian<uint16_t>(extra);
    absl::string_view field =
        extra.substr(4, LoadLittleEndian<uint16_t>(extra, 2));
    extra.remove_prefix(4 + field.size());
    if (id != kZip64Id) continue;
    for (uint64_t* value :
         {&entry.size, &entry.compressed_size, &entry.header_offset}) {
      if (*value != kSeeZip64 || field.size() < sizeof(*value)) continue;
      *value = LoadLittleEndian<uint64_t>(field);
      field.remove_prefix(sizeof(*value));
    }
    return;
  }
}

// Removes one central header from the front of `rest`.
absl::StatusOr<ZipEntry> TakeEntry(absl::string_view& rest) {
  if (rest.size() < kCentralHeaderBytes || !absl::StartsWith(rest, "PK\1\2")) {
    return Malformed("the zip directory is corrupt");
  }
  const uint64_t name_size = LoadLittleEndian<uint16_t>(rest, 28);
  const uint64_t extra_size = LoadLittleEndian<uint16_t>(rest, 30);
  const uint64_t total = kCentralHeaderBytes + name_size + extra_size +
                         LoadLittleEndian<uint16_t>(rest, 32);
  if (total > rest.size()) return Malformed("the zip directory is cut short");
  ZipEntry entry{
      .name = std::string(rest.substr(kCentralHeaderBytes, name_size)),
      .size = LoadLittleEndian<uint32_t>(rest, 24),
      .compressed_size = LoadLittleEndian<uint32_t>(rest, 20),
      .header_offset = LoadLittleEndian<uint32_t>(rest, 42),
      .crc32 = LoadLittleEndian<uint32_t>(rest, 16),
      .method = LoadLittleEndian<uint16_t>(rest, 10),
      .encrypted = (LoadLittleEndian<uint16_t>(rest, 8) & 1) != 0};
  // Some Windows tools write backslashes.
  std::replace(entry.name.begin(), entry.name.end(), '\\', '/');
  ApplyZip64Field(rest.substr(kCentralHeaderBytes + name_size, extra_size),
                  entry);
  rest.remove_prefix(total);
  return entry;
}

// Sorts the entries by offset, and limits each to the bytes before the next, so
// that none can overlap.
absl::Status ProveExtents(std::vector<ZipEntry>& entries, uint64_t data_end,
                          const Limits& limits) {
  const auto lies_before = [](const ZipEntry& a, const ZipEntry& b) {
    return a.header_offset < b.header_offset;
  };
  if (!absl::c_is_sorted(entries, lies_before))
    absl::c_sort(entries, lies_before);
  uint64_t inflated = 0;
  for (size_t i = 0; i < entries.size(); ++i) {
    ZipEntry& entry = entries[i];
    const bool last = i + 1 == entries.size();
    entry.end_limit = last ? data_end : entries[i + 1].header_offset;
    const uint64_t header_size = kZipLocalHeaderBytes + entry.name.size();
    if (!RangeFits(entry.header_offset, header_size, entry.end_limit) ||
        !RangeFits(entry.header_offset + header_size, entry.compressed_size,
                   entry.end_limit)) {
      return Malformed("the zip entry ", Quote(entry.name),
                       last ? " runs past the archive's data"
                            : " overlaps " + Quote(entries[i + 1].name));
    }
    if (entry.stored()) continue;
    inflated = CheckedAdd(inflated, entry.size).value_or(UINT64_MAX);
  }
  return limits.inflated_bytes.Check(inflated, "the archive's inflated size");
}

}  // namespace

bool LooksLikeZip(absl::string_view head) {
  return absl::StartsWith(head, "PK\3\4") ||
         absl::StartsWith(head, kEndSignature);
}

absl::StatusOr<std::vector<ZipEntry>> ReadZipDirectory(const ByteFile& archive,
                                                       const Context& context) {
  const Limits& limits = context.limits();
  ASSIGN_OR_RETURN(const DirectoryPlace place, FindDirectory(archive, context));
  RETURN_IF_ERROR(archive.CheckRange(place.offset, place.size));
  RETURN_IF_ERROR(
      limits.header_bytes.Check(place.size, "the size of the zip directory"));
  ASSIGN_OR_RETURN(const std::string directory,
                   archive.ReadString(place.offset, place.size, context));
  // The count is only a hint: some writers let it wrap at 16 bits.
  std::vector<ZipEntry> entries;
  entries.reserve(std::min({place.entry_count, limits.tensors.value,
                            place.size / kCentralHeaderBytes}));
  for (absl::string_view rest = directory; !rest.empty();) {
    ASSIGN_OR_RETURN(entries.emplace_back(), TakeEntry(rest));
    RETURN_IF_ERROR(
        limits.tensors.Check(entries.size(), "the count of zip entries"));
  }
  RETURN_IF_ERROR(ProveExtents(entries, place.offset, limits));
  return entries;
}

}  // namespace loadstone
