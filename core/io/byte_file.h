#ifndef LOADSTONE_CORE_IO_BYTE_FILE_H_
#define LOADSTONE_CORE_IO_BYTE_FILE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/base/context.h"
#include "core/io/descriptor.h"

namespace loadstone {

class ReadAhead;

// Asks for the bytes at `offset`, as many as fill `destination`.
struct ReadRange {
  uint64_t offset;
  absl::Span<char> destination;
};

// Some of a file's bytes.
struct ByteExtent {
  uint64_t offset = 0;
  uint64_t length = 0;
};

// Where some bytes lie in a file on disk. They stay readable through `file`
// even if the file is deleted.
struct DiskPlace {
  // Invalid if there is no such place.
  Descriptor file;
  uint64_t offset = 0;
  uint64_t length = 0;
};

// What ByteFile::Expect() has set going. Dropping it says that those bytes are
// no longer expected.
using Expectations = std::vector<std::shared_ptr<const void>>;

// One version of a file, open for random access. Thread-safe.
class ByteFile {
 public:
  virtual ~ByteFile() = default;

  // As the caller knows it: never a path outside the roots.
  virtual const std::string& name() const = 0;
  virtual uint64_t size() const = 0;
  // Differs whenever the bytes do, and is the same on every replica.
  virtual const std::string& identity() const = 0;

  // The base name of the real file, if name() is a link to one of another name.
  // It is for decisions, and must not reach a caller.
  virtual absl::string_view link_target() const { return ""; }

  // Fills every range with this version's bytes, or fails. Batch where you can:
  // a call costs a check of the identity, and remote ranges load in parallel.
  //
  // FILE_TRUNCATED: a range passes size().
  // MODEL_CHANGED: the file is no longer this version.
  absl::Status Read(absl::Span<const ReadRange> ranges,
                    const Context& context) const;
  // A caller that makes many small reads passes them all one `read_ahead`.
  absl::Status Read(uint64_t offset, absl::Span<char> destination,
                    const Context& context,
                    ReadAhead* read_ahead = nullptr) const;
  // Checks the range before it allocates.
  absl::StatusOr<std::string> ReadString(uint64_t offset, uint64_t length,
                                         const Context& context) const;

  // All the bytes, if they lie in memory that cannot change while this lives.
  virtual std::optional<absl::string_view> InMemory() const {
    return std::nullopt;
  }

  // Where the first byte of `extent` lies, and as many of the rest as follow it
  // there, if on a disk and in a place that will never change. sendfile() may
  // be given no other, since it passes pages by reference: a later write would
  // alter bytes already sent. A remote file may wait for a download, and fail
  // as Read() does. `extent` lies within the file and is not empty.
  virtual absl::StatusOr<DiskPlace> ImmutablePlace(
      ByteExtent /*extent*/, const Context& /*context*/) const {
    return DiskPlace();
  }

  // Whether the bytes come over a network, so that Expect() is worth calling.
  virtual bool is_remote() const { return false; }
  // Says that `extents` will soon be read. A remote file starts to download
  // them, and adds to `expectations`. This never waits, and leaves failures
  // for the reads to report. Returns false if there is no room to read so far
  // ahead now; the caller may try again later.
  virtual bool Expect(absl::Span<const ByteExtent> /*extents*/,
                      Expectations& /*expectations*/) const {
    return true;
  }
  // As Read(), but only to warm the cache that the bytes pass through. By
  // default they are read and dropped.
  virtual absl::Status Fetch(absl::Span<const ByteExtent> extents,
                             const Context& context) const;

  // FILE_TRUNCATED unless the range lies within the file.
  absl::Status CheckRange(uint64_t offset, uint64_t length) const;

 private:
  // As Read(), for ranges that are known to lie within the file.
  virtual absl::Status ReadChecked(absl::Span<const ReadRange> ranges,
                                   const Context& context) const = 0;
  // As Read() with a read-ahead, for a range that lies within the file. A file
  // in which the neighbouring bytes cost next to nothing overrides this.
  virtual absl::Status ReadInSequence(uint64_t offset,
                                      absl::Span<char> destination,
                                      ReadAhead& /*read_ahead*/,
                                      const Context& context) const {
    return Read(offset, destination, context);
  }
};

using FilePtr = std::shared_ptr<const ByteFile>;

// A file that holds `bytes`. Its identity is their digest.
FilePtr MakeMemoryFile(std::string name, std::string bytes);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_IO_BYTE_FILE_H_
