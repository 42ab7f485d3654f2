#include "core/formats/common/config_builder.h"

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/common/top_level_key.h"

namespace loadstone {

v1::ConfigEntry TextEntry(absl::string_view text) {
  if (text.size() > kMaxConfigValueBytes) return OversizeEntry(text.size());
  v1::ConfigEntry entry;
  if (IsValidUtf8(text)) {
    entry.set_string_value(std::string(text));
  } else {
    entry.set_bytes_value(std::string(text));
  }
  return entry;
}

v1::ConfigEntry OversizeEntry(uint64_t size) {
  v1::ConfigEntry entry;
  entry.set_opaque_value(absl::StrCat(size, " bytes, too many to send"));
  return entry;
}

absl::Status ConfigBuilder::Add(absl::string_view key, v1::ConfigEntry entry) {
  if (!open_.empty()) {
    entry.set_key(std::string(key));
    entry.set_depth(open_.size());
    entry.set_path(absl::StrCat(entries_[open_.back()].path(),
                                open_.size() > 1 ? "." : "", key));
  }
  RETURN_IF_ERROR(limits_.name_bytes.Check(
      entry.path().size(), "the length of the path to a config value"));
  // With the two strings that an entry owns.
  bytes_ += sizeof(entry) + 2 * sizeof(std::string) + entry.ByteSizeLong();
  RETURN_IF_ERROR(
      limits_.header_bytes.Check(bytes_, "the size of the config values"));
  entries_.push_back(std::move(entry));
  return absl::OkStatus();
}

absl::Status ConfigBuilder::Open(absl::string_view key,
                                 v1::ConfigEntry container) {
  RETURN_IF_ERROR(limits_.nesting_depth.Check(
      open_.size() + 1, "the depth of the config values"));
  RETURN_IF_ERROR(Add(key, std::move(container)));
  open_.push_back(entries_.size() - 1);
  return absl::OkStatus();
}

void ConfigBuilder::Close(bool drop_if_empty) {
  const size_t index = open_.back();
  open_.pop_back();
  if (drop_if_empty && index > 0 && index + 1 == entries_.size()) {
    entries_.pop_back();
  }
}

absl::StatusOr<Config> MetadataConfig(
    const std::map<std::string, std::string>& metadata,
    absl::string_view top_level_key, const Limits& limits) {
  const auto found = metadata.find(std::string(top_level_key));
  if (!top_level_key.empty() && found != metadata.end()) {
    return Config{TextEntry(found->second)};
  }
  ConfigBuilder builder(limits);
  v1::ConfigEntry root;
  root.mutable_map_value();
  RETURN_IF_ERROR(builder.Open("", std::move(root)));
  std::vector<std::string> other_keys;
  for (const auto& [key, value] : metadata) {
    if (const auto name =
            top_level_key.empty() ? key : NameUnder(top_level_key, key)) {
      RETURN_IF_ERROR(builder.Add(*name, TextEntry(value)));
    } else {
      other_keys.push_back(key);
    }
  }
  if (!top_level_key.empty() && other_keys.size() == metadata.size()) {
    return KeyNotFound(top_level_key, std::move(other_keys));
  }
  return std::move(builder).Finish();
}

}  // namespace loadstone
