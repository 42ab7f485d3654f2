#include "core/formats/archive/zip_entry.h"

#include <zlib.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/base/call_once.h"
#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "absl/synchronization/mutex.h"
#include "core/base/arithmetic.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/common/checks.h"
#include "core/formats/common/file_range.h"
#include "core/formats/common/little_endian.h"

namespace loadstone {
namespace {

constexpr uint64_t kInflateChunkBytes = kMiB;

absl::Status BadEntry(const ZipEntry& entry, absl::string_view fault) {
  return Malformed("the zip entry ", Quote(entry.name), " ", fault);
}

absl::Status CheckReadable(const ZipEntry& entry) {
  // No deflate stream expands further.
  constexpr uint64_t kBestRatio = 1032;
  if (entry.encrypted || !(entry.stored() || entry.method == Z_DEFLATED)) {
    return Error(
        reason::kFormatUnsupported, "the zip entry ", Quote(entry.name), " is ",
        entry.encrypted ? "encrypted"
                        : absl::StrCat("compressed by method ", entry.method),
        "; zip it again, stored or deflated and with no password");
  }
  if (entry.stored() ? entry.size != entry.compressed_size
                     : entry.size / kBestRatio > entry.compressed_size) {
    return BadEntry(entry, absl::StrCat("cannot hold ", entry.size,
                                        " bytes in ", entry.compressed_size));
  }
  return absl::OkStatus();
}

absl::Status CheckCrc(const ZipEntry& entry, uint32_t actual) {
  if (actual == entry.crc32) return absl::OkStatus();
  return BadEntry(entry, "is corrupt: it fails its CRC checksum");
}

uint32_t ExtendCrc(uint32_t crc, absl::string_view bytes) {
  return crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()),
                 bytes.size());
}

// Reads the local header, which alone says where the data starts.
absl::StatusOr<uint64_t> FindData(const ByteFile& archive,
                                  const ZipEntry& entry, const Context& context,
                                  ReadAhead* read_ahead = nullptr) {
  std::string header(kZipLocalHeaderBytes + entry.name.size(), '\0');
  RETURN_IF_ERROR(archive.Read(entry.header_offset, absl::MakeSpan(header),
                               context, read_ahead));
  std::replace(header.begin() + kZipLocalHeaderBytes, header.end(), '\\', '/');
  if (!absl::StartsWith(header, "PK\3\4") ||
      !absl::EndsWith(header, entry.name) ||
      LoadLittleEndian<uint16_t>(header, 26) != entry.name.size()) {
    return BadEntry(entry, "is not where the directory places it");
  }
  const uint64_t offset = entry.header_offset + header.size() +
                          LoadLittleEndian<uint16_t>(header, 28);
  if (!RangeFits(offset, entry.compressed_size, entry.end_limit)) {
    return BadEntry(entry, "overlaps the next");
  }
  return offset;
}

// Takes the bytes at an offset of the entry.
using Sink = absl::FunctionRef<absl::Status(uint64_t, absl::string_view)>;

// Hands `sink` at most `entry.size` bytes, which are good only on success.
// Stops, with no check, once it has handed over `enough`.
absl::Status Inflate(const ByteFile& archive, const ZipEntry& entry, Sink sink,
                     const Context& context, uint64_t enough = UINT64_MAX) {
  const uint64_t chunk_bytes = std::min(enough, kInflateChunkBytes);
  ASSIGN_OR_RETURN(const uint64_t start, FindData(archive, entry, context));
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) {
    return SystemError(ENOMEM, "start inflating");
  }
  const absl::Cleanup end = [&stream] { inflateEnd(&stream); };
  std::string input;
  std::string output(std::min(entry.size + 1, chunk_bytes), '\0');
  uint32_t crc = 0;
  for (int result = Z_OK; result != Z_STREAM_END;) {
    RETURN_IF_ERROR(context.Check());
    if (stream.avail_in == 0) {
      const uint64_t rest = entry.compressed_size - stream.total_in;
      ASSIGN_OR_RETURN(
          input, archive.ReadString(start + stream.total_in,
                                    std::min(rest, chunk_bytes), context));
      stream.next_in = reinterpret_cast<Bytef*>(input.data());
      stream.avail_in = input.size();
    }
    stream.next_out = reinterpret_cast<Bytef*>(output.data());
    stream.avail_out = output.size();
    result = inflate(&stream, Z_NO_FLUSH);
    if (result != Z_OK && result != Z_STREAM_END) {
      return BadEntry(entry, "is corrupt: it does not inflate");
    }
    if (stream.total_out > entry.size) break;
    const absl::string_view bytes(output.data(),
                                  output.size() - stream.avail_out);
    crc = ExtendCrc(crc, bytes);
    RETURN_IF_ERROR(sink(stream.total_out - bytes.size(), bytes));
    if (stream.total_out >= enough) return absl::OkStatus();
  }
  if (stream.total_out != entry.size) {
    return BadEntry(entry, "does not inflate to the size that it states");
  }
  return CheckCrc(entry, crc);
}

class EntryFile : public ByteFile {
 public:
  EntryFile(FilePtr archive, ZipEntry entry)
      : archive_(std::move(archive)), entry_(std::move(entry)) {}

  const std::string& name() const final { return archive_->name(); }
  uint64_t size() const final { return entry_.size; }
  const std::string& identity() const final {
    absl::call_once(identified_, [this] {
      identity_ = absl::StrCat(archive_->identity(), "@", entry_.header_offset);
    });
    return identity_;
  }

 protected:
  const ByteFile& archive() const { return *archive_; }
  const ZipEntry& entry() const { return entry_; }

 private:
  const FilePtr archive_;
  const ZipEntry entry_;
  mutable absl::once_flag identified_;
  mutable std::string identity_;
};

class StoredEntry final : public EntryFile {
 public:
  using EntryFile::EntryFile;

  std::optional<absl::string_view> InMemory() const override {
    const std::optional<absl::string_view> bytes = archive().InMemory();
    if (!bytes.has_value()) return std::nullopt;
    // A bad header is reported by the read that follows.
    const absl::StatusOr<uint64_t> start = Start(Context());
    if (!start.ok()) return std::nullopt;
    return bytes->substr(*start, size());
  }
  absl::StatusOr<DiskPlace> ImmutablePlace(
      ByteExtent extent, const Context& context) const override {
    ASSIGN_OR_RETURN(const uint64_t start, Start(context));
    extent.offset += start;
    RETURN_IF_ERROR(archive().CheckRange(extent.offset, extent.length));
    return archive().ImmutablePlace(extent, context);
  }
  bool is_remote() const override { return archive().is_remote(); }
  bool Expect(absl::Span<const ByteExtent> extents,
              Expectations& expectations) const override {
    if (const uint64_t start = start_; start != 0)
      return archive().Expect(Shifted(extents, start), expectations);
    // Waiting for each local header would cost a round trip for every tensor.
    // The data follows the header's extra field, of at most 65,535 bytes.
    const uint64_t header = kZipLocalHeaderBytes + entry().name.size();
    const uint64_t earliest = entry().header_offset + header;
    const uint64_t spare =
        entry().end_limit - std::min(entry().end_limit, earliest + size());
    std::vector<ByteExtent> guessed =
        Shifted(extents, earliest, std::min<uint64_t>(spare, UINT16_MAX));
    guessed.push_back({entry().header_offset, header});
    return archive().Expect(guessed, expectations);
  }
  absl::Status Fetch(absl::Span<const ByteExtent> extents,
                     const Context& context) const override {
    ASSIGN_OR_RETURN(const uint64_t start, Start(context));
    return archive().Fetch(Shifted(extents, start), context);
  }

 private:
  absl::Status ReadInSequence(uint64_t offset, absl::Span<char> destination,
                              ReadAhead& read_ahead,
                              const Context& context) const override {
    ASSIGN_OR_RETURN(const uint64_t start, Start(context, &read_ahead));
    return archive().Read(start + offset, destination, context, &read_ahead);
  }

  absl::StatusOr<uint64_t> Start(const Context& context,
                                 ReadAhead* read_ahead = nullptr) const {
    if (start_ == 0) {
      ASSIGN_OR_RETURN(start_,
                       FindData(archive(), entry(), context, read_ahead));
    }
    return start_.load();
  }

  absl::Status ReadChecked(absl::Span<const ReadRange> ranges,
                           const Context& context) const override {
    ASSIGN_OR_RETURN(const uint64_t start, Start(context));
    std::vector<ReadRange> shifted(ranges.begin(), ranges.end());
    for (ReadRange& range : shifted) range.offset += start;
    return archive().Read(shifted, context);
  }

  // Where the data starts; zero until found. Threads that race store the same
  // value.
  mutable std::atomic<uint64_t> start_ = 0;
};

class DeflatedEntry final : public EntryFile {
 public:
  DeflatedEntry(FilePtr archive, ZipEntry entry,
                std::shared_ptr<SpillArea> spill_area)
      : EntryFile(std::move(archive), std::move(entry)),
        spill_area_(std::move(spill_area)) {}

  // Any part needs the whole entry. A part that follows the last one is spared
  // that, or a cache that is too small would have it downloaded for each part.
  absl::Status Fetch(absl::Span<const ByteExtent> extents,
                     const Context& context) const override {
    if (!archive().is_remote() || extents.empty()) return absl::OkStatus();
    if (extents.front().offset != fetched_until_) {
      ASSIGN_OR_RETURN(const uint64_t start,
                       FindData(archive(), entry(), context));
      RETURN_IF_ERROR(archive().Fetch(
          {ByteExtent{start, entry().compressed_size}}, context));
    }
    fetched_until_ = extents.back().offset + extents.back().length;
    return absl::OkStatus();
  }

 private:
  absl::Status ReadChecked(absl::Span<const ReadRange> ranges,
                           const Context& context) const override {
    ASSIGN_OR_RETURN(const SpillArea::Allocation spill, Inflated(context));
    RETURN_IF_ERROR(spill.Read(ranges));
    // Reading nothing still notices a file that has changed.
    return archive().Read({}, context);
  }

  // One reader inflates while the others wait. If it is cancelled, the next one
  // starts again.
  absl::StatusOr<SpillArea::Allocation> Inflated(const Context& context) const {
    {
      const absl::MutexLock lock(&mutex_);
      while (!mutex_.AwaitWithTimeout(absl::Condition(&idle_), kPollInterval)) {
        RETURN_IF_ERROR(context.Check());
      }
      RETURN_IF_ERROR(damage_);
      if (auto pin = extent_.Pin()) {
        return SpillArea::Allocation{extent_, std::move(pin)};
      }
      idle_ = false;
    }
    absl::StatusOr<SpillArea::Allocation> spill = Spill(context);
    const absl::MutexLock lock(&mutex_);
    idle_ = true;
    if (spill.ok()) extent_ = spill->extent;
    if (HasReason(spill.status(), reason::kFileMalformed)) {
      damage_ = spill.status();
    }
    return spill;
  }

  absl::StatusOr<SpillArea::Allocation> Spill(const Context& context) const {
    if (spill_area_ == nullptr) {
      return Error(reason::kInvalidConfiguration,
                   "a deflated zip entry cannot be read without a spill area");
    }
    ASSIGN_OR_RETURN(SpillArea::Allocation spill,
                     spill_area_->Allocate(size(), context));
    const auto write = [&spill](uint64_t offset, absl::string_view bytes) {
      return spill.Write(offset, bytes);
    };
    RETURN_IF_ERROR(Inflate(archive(), entry(), write, context));
    // Its idle time starts now, however long inflating took.
    spill.extent.Pin();
    return spill;
  }

  const std::shared_ptr<SpillArea> spill_area_;
  mutable std::atomic<uint64_t> fetched_until_ = UINT64_MAX;
  mutable absl::Mutex mutex_;
  mutable bool idle_ ABSL_GUARDED_BY(mutex_) = true;
  mutable SpillArea::Extent extent_ ABSL_GUARDED_BY(mutex_);
  mutable absl::Status damage_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

absl::StatusOr<FilePtr> OpenZipEntry(FilePtr archive, const ZipEntry& entry,
                                     std::shared_ptr<SpillArea> spill_area) {
  RETURN_IF_ERROR(CheckReadable(entry));
  if (entry.stored()) {
    return std::make_shared<StoredEntry>(std::move(archive), entry);
  }
  return std::make_shared<DeflatedEntry>(std::move(archive), entry,
                                         std::move(spill_area));
}

absl::StatusOr<std::string> ReadZipEntryHead(const ByteFile& archive,
                                             const ZipEntry& entry,
                                             uint64_t most,
                                             const Context& context) {
  RETURN_IF_ERROR(CheckReadable(entry));
  if (entry.stored()) {
    ASSIGN_OR_RETURN(const uint64_t start, FindData(archive, entry, context));
    return archive.ReadString(start, std::min(entry.size, most), context);
  }
  std::string head;
  const auto append = [&](uint64_t, absl::string_view more) {
    absl::StrAppend(&head, more.substr(0, most - head.size()));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(Inflate(archive, entry, append, context, most));
  return head;
}

absl::StatusOr<std::string> ReadZipEntry(const ByteFile& archive,
                                         const ZipEntry& entry,
                                         const Context& context) {
  RETURN_IF_ERROR(CheckReadable(entry));
  RETURN_IF_ERROR(context.limits().header_bytes.Check(
      entry.size, absl::StrCat("the size of ", Quote(entry.name))));
  std::string bytes;
  if (entry.stored()) {
    ASSIGN_OR_RETURN(const uint64_t start, FindData(archive, entry, context));
    ASSIGN_OR_RETURN(bytes, archive.ReadString(start, entry.size, context));
    // torch writes zero when told not to compute checksums.
    if (entry.crc32 != 0) RETURN_IF_ERROR(CheckCrc(entry, ExtendCrc(0, bytes)));
    return bytes;
  }
  bytes.reserve(entry.size);
  const auto append = [&bytes](uint64_t, absl::string_view more) {
    bytes.append(more.data(), more.size());
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(Inflate(archive, entry, append, context));
  return bytes;
}

}  // namespace loadstone
