#include "core/sources/served_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/io/folder.h"
#include "core/io/read_ahead.h"

namespace loadstone {
namespace {

constexpr int kSettleAttempts = 3;
constexpr size_t kRangesPerCheck = 256;

// What tells one version of a file from the next.
struct Version {
  uint64_t size;
  absl::Time modified;
  absl::Time changed;

  bool operator==(const Version&) const = default;
};

absl::Status Changed(absl::string_view path) {
  return Error(reason::kModelChanged, Quote(path),
               " changed while it was being read; try again once it is "
               "written");
}

absl::Status NotRegular(absl::string_view path) {
  return Error(reason::kNotAModel, Quote(path),
               " is a pipe, socket or device; name a regular file");
}

absl::StatusOr<Version> VersionOf(const Descriptor& file,
                                  absl::string_view path) {
  struct stat status = {};
  if (fstat(file.get(), &status) != 0) {
    return errno == ESTALE ? Changed(path) : PathError(errno, path);
  }
  if (!S_ISREG(status.st_mode)) return NotRegular(path);
  return Version{static_cast<uint64_t>(status.st_size),
                 absl::TimeFromTimespec(status.st_mtim),
                 absl::TimeFromTimespec(status.st_ctim)};
}

// How long to wait before a new write is sure to change the file's timestamp.
// Linux stamps files by a clock that ticks at least every 10 ms. A timestamp of
// whole seconds suggests a file system that ticks every one or two seconds.
absl::Duration TimeToSettle(const Version& version) {
  const absl::Duration tick = absl::ToTimespec(version.changed).tv_nsec == 0
                                  ? absl::Seconds(2)
                                  : absl::Milliseconds(20);
  const absl::Duration age = absl::Now() - version.changed;
  // A time well in the future is another machine's, and says nothing.
  return age < -tick ? absl::ZeroDuration() : tick - age;
}

absl::StatusOr<Version> SettledVersion(const Descriptor& file,
                                       absl::string_view path,
                                       const Context& context) {
  ASSIGN_OR_RETURN(Version version, VersionOf(file, path));
  for (int attempt = 0; attempt < kSettleAttempts; ++attempt) {
    RETURN_IF_ERROR(context.Sleep(TimeToSettle(version)));
    // A long write() stamps the file first and copies afterwards. This seek
    // takes the lock that the write holds, and so waits for its end.
    lseek(file.get(), 0, SEEK_DATA);
    ASSIGN_OR_RETURN(const Version now, VersionOf(file, path));
    if (now == version) return version;
    version = now;
  }
  return Changed(path);
}

class ServedFile final : public ByteFile {
 public:
  ServedFile(Descriptor file, std::string name, const Location& location,
             const Version& version)
      : file_(std::move(file)),
        name_(std::move(name)),
        link_target_(location.name == BaseName(name_) ? "" : location.name),
        version_(version),
        immutable_(location.immutable),
        identity_(absl::StrCat("file:", version.size, ":",
                               absl::ToUnixNanos(version.modified), ":",
                               absl::ToUnixNanos(version.changed), ":",
                               location.root, ":", location.real_path)) {}

  const std::string& name() const override { return name_; }
  uint64_t size() const override { return version_.size; }
  const std::string& identity() const override { return identity_; }
  absl::string_view link_target() const override { return link_target_; }
  absl::StatusOr<DiskPlace> ImmutablePlace(ByteExtent extent,
                                           const Context&) const override {
    if (!immutable_) return DiskPlace();
    // If the operator's promise is already broken, a read will say so.
    const absl::StatusOr<Version> now = VersionOf(file_, name_);
    if (!now.ok() || *now != version_) return DiskPlace();
    return DiskPlace{Descriptor(fcntl(file_.get(), F_DUPFD_CLOEXEC, 0)),
                     extent.offset, extent.length};
  }

 private:
  absl::Status ReadInSequence(uint64_t offset, absl::Span<char> destination,
                              ReadAhead& read_ahead,
                              const Context& context) const override {
    return read_ahead.Read(*this, offset, destination, context);
  }

  absl::Status ReadChecked(absl::Span<const ReadRange> ranges,
                           const Context& context) const override {
    const absl::Status read = ReadAll(ranges, context);
    // A change explains a failed read better than the read's own error does.
    ASSIGN_OR_RETURN(const Version now, VersionOf(file_, name_));
    return now == version_ ? read : Changed(name_);
  }

  absl::Status ReadAll(absl::Span<const ReadRange> ranges,
                       const Context& context) const {
    size_t done = 0;
    for (const ReadRange& range : ranges) {
      if (++done % kRangesPerCheck == 0) RETURN_IF_ERROR(context.Check());
      const absl::StatusOr<size_t> count =
          file_.ReadAt(range.offset, range.destination);
      if (!count.ok()) return Annotate(count.status(), Quote(name_));
      if (*count != range.destination.size()) return Changed(name_);
    }
    return absl::OkStatus();
  }

  const Descriptor file_;
  const std::string name_;
  const std::string link_target_;
  const Version version_;
  const bool immutable_;
  const std::string identity_;
};

}  // namespace

absl::StatusOr<FilePtr> OpenServedFile(const Location& location,
                                       const std::string& path,
                                       const Context& context) {
  if (location.name.empty()) {
    return Error(reason::kFileMissing, Quote(path), " is a folder, not a file");
  }
  if (!S_ISREG(location.status.st_mode)) return NotRegular(path);
  // The flags make it harmless if something else has just taken the name.
  Descriptor file(
      openat(location.folder.get(), location.name.c_str(),
             O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  if (!file.valid()) return PathError(errno, path);
  ASSIGN_OR_RETURN(const Version version, SettledVersion(file, path, context));
  return std::make_shared<ServedFile>(std::move(file), path, location, version);
}

}  // namespace loadstone
