#ifndef LOADSTONE_CORE_FORMATS_COMMON_FILE_RANGE_H_
#define LOADSTONE_CORE_FORMATS_COMMON_FILE_RANGE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "core/io/byte_file.h"

namespace loadstone {

// Bytes that are known to lie within `file`.
struct FileRange {
  FilePtr file;
  uint64_t offset = 0;
  uint64_t size = 0;
};

inline FileRange WholeFile(const FilePtr& file) {
  return {file, 0, file->size()};
}

// The range as a file of its own, such as a member of an archive.
FilePtr MakeRangeFile(std::string name, FileRange range);

// Where `extents` of an inner file lie in the file that holds it from `start`
// on. If it may start up to `doubt` bytes later, they cover every such case.
std::vector<ByteExtent> Shifted(absl::Span<const ByteExtent> extents,
                                uint64_t start, uint64_t doubt = 0);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_FORMATS_COMMON_FILE_RANGE_H_
