#ifndef LOADSTONE_CORE_FORMATS_ARCHIVE_ZIP_ENTRY_H_
#define LOADSTONE_CORE_FORMATS_ARCHIVE_ZIP_ENTRY_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/base/context.h"
#include "core/formats/common/spill_area.h"
#include "core/io/byte_file.h"

namespace loadstone {

// A file in a zip archive, as the central directory describes it.
struct ZipEntry {
  // With "/" between folders.
  std::string name;
  uint64_t size = 0;
  uint64_t compressed_size = 0;
  // The local header and the data lie in [header_offset, end_limit), which no
  // other entry shares.
  uint64_t header_offset = 0;
  uint64_t end_limit = 0;
  uint32_t crc32 = 0;
  uint16_t method = 0;
  bool encrypted = false;

  bool stored() const { return method == 0; }
};

// The part of a local header that comes before the name.
inline constexpr uint64_t kZipLocalHeaderBytes = 30;

// The entry as a file, made without reading anything. The first read finds its
// data and, if it is deflated, inflates it into `spill_area` and checks its
// CRC.
absl::StatusOr<FilePtr> OpenZipEntry(FilePtr archive, const ZipEntry& entry,
                                     std::shared_ptr<SpillArea> spill_area);

// The entry's first `most` bytes, or all if it has fewer, without inflating the
// rest. They are not checked against the CRC.
absl::StatusOr<std::string> ReadZipEntryHead(const ByteFile& archive,
                                             const ZipEntry& entry,
                                             uint64_t most,
                                             const Context& context);

// All of an entry that is within the limit on headers, checked against its CRC.
absl::StatusOr<std::string> ReadZipEntry(const ByteFile& archive,
                                         const ZipEntry& entry,
                                         const Context& context);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_FORMATS_ARCHIVE_ZIP_ENTRY_H_
