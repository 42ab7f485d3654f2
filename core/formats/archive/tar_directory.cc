#include "core/formats/archive/tar_directory.h"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <map>
#include <memory>
#include <string>

#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/common/checks.h"

namespace loadstone {
namespace {

// Feeds libarchive from a ByteFile.
struct Feed {
  const ByteFile& file;
  const Context& context;
  uint64_t offset = 0;
  std::string block;
  absl::Status failure;

  static la_ssize_t Read(archive*, void* self, const void** bytes) {
    constexpr uint64_t kBlockBytes = 4 * kKiB;
    Feed& feed = *static_cast<Feed*>(self);
    feed.block.resize(std::min(kBlockBytes, feed.file.size() - feed.offset));
    feed.failure.Update(
        feed.file.Read(feed.offset, absl::MakeSpan(feed.block), feed.context));
    if (!feed.failure.ok()) return ARCHIVE_FATAL;
    feed.offset += feed.block.size();
    *bytes = feed.block.data();
    return feed.block.size();
  }

  static la_int64_t Skip(archive*, void* self, la_int64_t wanted) {
    Feed& feed = *static_cast<Feed*>(self);
    const uint64_t count =
        std::min<uint64_t>(wanted, feed.file.size() - feed.offset);
    feed.offset += count;
    return count;
  }
};

}  // namespace

bool LooksLikeTar(absl::string_view head) {
  constexpr size_t kMagicOffset = 257;
  return head.size() > kMagicOffset && head.substr(kMagicOffset, 5) == "ustar";
}

absl::StatusOr<std::map<std::string, FileRange>> ReadTarDirectory(
    const FilePtr& file, const Context& context) {
  const Limits& limits = context.limits();
  Feed feed{*file, context};
  const std::unique_ptr<archive, int (*)(archive*)> reader(archive_read_new(),
                                                           archive_read_free);
  archive_read_support_format_tar(reader.get());
  int result = archive_read_open2(reader.get(), &feed, nullptr, Feed::Read,
                                  Feed::Skip, nullptr);
  std::map<std::string, FileRange> members;
  for (uint64_t count = 1; result == ARCHIVE_OK || result == ARCHIVE_WARN;
       ++count) {
    archive_entry* entry = nullptr;
    result = archive_read_next_header(reader.get(), &entry);
    if (result != ARCHIVE_OK && result != ARCHIVE_WARN) break;
    RETURN_IF_ERROR(limits.files.Check(count, "the count of tar members"));
    if (archive_entry_filetype(entry) != AE_IFREG) continue;
    const absl::string_view name = absl::StripPrefix(
        absl::NullSafeStringView(archive_entry_pathname(entry)), "./");
    RETURN_IF_ERROR(
        limits.name_bytes.Check(name.size(), "the length of a member's name"));
    if (archive_entry_sparse_count(entry) > 0) {
      return Error(reason::kFormatUnsupported, "the tar archive stores ",
                   Quote(name), " as a sparse file; unpack it first");
    }
    const FileRange range{
        file, static_cast<uint64_t>(archive_filter_bytes(reader.get(), 0)),
        static_cast<uint64_t>(archive_entry_size(entry))};
    RETURN_IF_ERROR(file->CheckRange(range.offset, range.size));
    // Appending to an archive replaces a member in this way.
    members.insert_or_assign(std::string(name), range);
  }
  RETURN_IF_ERROR(feed.failure);
  if (result == ARCHIVE_EOF) return members;
  if (feed.offset == file->size())
    return Truncated("its tar archive stops short");
  return Malformed("a tar header is corrupt");
}

}  // namespace loadstone
