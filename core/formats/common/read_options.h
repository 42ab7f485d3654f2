#ifndef LOADSTONE_CORE_FORMATS_COMMON_READ_OPTIONS_H_
#define LOADSTONE_CORE_FORMATS_COMMON_READ_OPTIONS_H_

#include <memory>
#include <string>

#include "core/formats/common/spill_area.h"

namespace loadstone {

struct ReadOptions {
  // Reads only what lies under this key, and leaves the key out of the names.
  // A literal key is tried first, then a dotted path; where names are flat, it
  // is a prefix that ends at a dot. Empty: everything.
  std::string top_level_key;
  // Where compressed tensors are inflated when first read. If null, they are
  // listed, but reading them fails.
  std::shared_ptr<SpillArea> spill_area;
  // Whether a pickle's NumPy arrays are listed as tensors.
  bool numpy_arrays = false;
  // As for ChooseEntry(), among the files of an archive.
  std::string variant;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_FORMATS_COMMON_READ_OPTIONS_H_
