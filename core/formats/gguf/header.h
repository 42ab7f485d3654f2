#ifndef LOADSTONE_CORE_FORMATS_GGUF_HEADER_H_
#define LOADSTONE_CORE_FORMATS_GGUF_HEADER_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/formats/common/checks.h"
#include "core/formats/gguf/cursor.h"
#include "core/formats/gguf/values.h"
#include "core/tensor/shape.h"

namespace loadstone::gguf {

inline constexpr char kMagic[] = "GGUF";

struct TensorEntry {
  std::string name;
  // Outermost first, which is the reverse of the file's order.
  Shape shape;
  uint32_t type = 0;
  // From the start of the data.
  uint64_t offset = 0;
};

// What one file says before its data.
struct Header {
  // The metadata under `key` as a whole number, or `absent`.
  absl::StatusOr<uint64_t> Count(const std::string& key, uint64_t absent) const;

  bool big_endian = false;
  std::vector<Field> fields;
  // Those of the fields that ReadValueText() gives a text for.
  std::map<std::string, std::string> metadata;
  std::vector<TensorEntry> tensors;
  uint64_t alignment = 0;
  // A file without tensor data may end before this.
  uint64_t data_offset = 0;
};

// Reads from the start of a file. `tally` counts the tensors of all the files
// of a model.
absl::StatusOr<Header> ReadHeader(Cursor& cursor, TensorTally& tally);

}  // namespace loadstone::gguf

#endif  // LOADSTONE_CORE_FORMATS_GGUF_HEADER_H_
