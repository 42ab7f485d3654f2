#ifndef LOADSTONE_CORE_FORMATS_COMMON_CONFIG_BUILDER_H_
#define LOADSTONE_CORE_FORMATS_COMMON_CONFIG_BUILDER_H_

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/limits.h"
#include "loadstone/v1/config.pb.h"

namespace loadstone {

using Config = std::vector<v1::ConfigEntry>;

// Longer text and bytes are given as opaque values, so that entries fit a page.
inline constexpr uint64_t kMaxConfigValueBytes = 2 * kMiB;

// An entry that holds `text`: as a string if it is UTF-8, or else as bytes.
v1::ConfigEntry TextEntry(absl::string_view text);
// The entry for text or bytes that are over kMaxConfigValueBytes.
v1::ConfigEntry OversizeEntry(uint64_t size);

// Collects entries depth first, within limits.
class ConfigBuilder {
 public:
  explicit ConfigBuilder(const Limits& limits) : limits_(limits) {}

  // Adds `entry` under `key` in the innermost open container, or as the root.
  absl::Status Add(absl::string_view key, v1::ConfigEntry entry);
  // Adds a container, which takes the entries up to the matching Close().
  absl::Status Open(absl::string_view key, v1::ConfigEntry container);
  // The root is never dropped.
  void Close(bool drop_if_empty);

  bool empty() const { return entries_.empty(); }
  Config Finish() && { return std::move(entries_); }

 private:
  const Limits& limits_;
  Config entries_;
  std::vector<size_t> open_;
  uint64_t bytes_ = 0;
};

// The config of a format whose only values are text metadata.
absl::StatusOr<Config> MetadataConfig(
    const std::map<std::string, std::string>& metadata,
    absl::string_view top_level_key, const Limits& limits);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_FORMATS_COMMON_CONFIG_BUILDER_H_
