#ifndef LOADSTONE_CORE_FORMATS_GGUF_VALUES_H_
#define LOADSTONE_CORE_FORMATS_GGUF_VALUES_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/formats/common/config_builder.h"
#include "core/formats/gguf/cursor.h"

// The values of a GGUF file's metadata.
namespace loadstone::gguf {

// A key, and where its value lies.
struct Field {
  std::string key;
  uint32_t type = 0;
  uint64_t position = 0;
};

// Checks the value at the cursor and moves past it. Returns it as text, unless
// it is an array or a string that is too long for a manifest.
absl::StatusOr<std::optional<std::string>> ReadValueText(Cursor& cursor,
                                                         uint32_t type);

// The fields as a map with their dotted keys; under a `top_level_key`, that
// field alone or else those below it. ReadValueText() has checked each.
absl::StatusOr<Config> MakeConfig(Cursor& cursor,
                                  absl::Span<const Field> fields,
                                  absl::string_view top_level_key);

}  // namespace loadstone::gguf

#endif  // LOADSTONE_CORE_FORMATS_GGUF_VALUES_H_
