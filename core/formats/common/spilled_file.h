#ifndef LOADSTONE_CORE_FORMATS_COMMON_SPILLED_FILE_H_
#define LOADSTONE_CORE_FORMATS_COMMON_SPILLED_FILE_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/context.h"
#include "core/formats/common/spill_area.h"
#include "core/io/byte_file.h"

namespace loadstone {

// As MakeMemoryFile(), but the bytes lie in `area`, pinned while the file
// lives.
absl::StatusOr<FilePtr> MakeSpilledFile(std::string name,
                                        absl::string_view bytes,
                                        SpillArea& area,
                                        const Context& context);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_FORMATS_COMMON_SPILLED_FILE_H_
