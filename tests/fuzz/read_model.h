#ifndef LOADSTONE_TESTS_FUZZ_READ_MODEL_H_
#define LOADSTONE_TESTS_FUZZ_READ_MODEL_H_

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/reader.h"
#include "core/tensor/fill.h"

// What the fuzzers of the weight formats share.
namespace loadstone::fuzz {

inline void Require(bool invariant) {
  if (!invariant) std::abort();
}

inline std::string BytesOf(const uint8_t* data, size_t size) {
  return std::string(reinterpret_cast<const char*>(data), size);
}

inline Limits SmallLimits() {
  Limits limits;
  limits.header_bytes.value = kMiB;
  limits.pickle_work.value = 50'000;
  limits.inflated_bytes.value = kMiB;
  limits.broadcast_bytes.value = 16 * kKiB;
  limits.tensors.value = 256;
  limits.files.value = 8;
  return limits;
}

// Whether there is a result. An error must be one that can be sent to a caller.
inline bool Succeeded(const absl::Status& status) {
  Require(status.ok() ||
          (!ReasonOf(status).empty() && IsValidUtf8(status.message())));
  return status.ok();
}

inline void ReadTensors(const Checkpoint& checkpoint, const Context& context) {
  for (const std::string& warning : checkpoint.warnings)
    Require(IsValidUtf8(warning));
  for (const auto& [key, value] : checkpoint.metadata) {
    Require(IsValidUtf8(key) && IsValidUtf8(value));
  }
  for (const NamedTensor& named : checkpoint.tensors) {
    Require(IsValidUtf8(named.name) && IsValidUtf8(named.unsupported_reason));
    Require(named.tensor.has_value() == named.unsupported_reason.empty());
    if (!named.tensor.has_value()) continue;
    // Extents were proven, so no read can pass a file's end.
    const absl::Status status = FillString(*named.tensor, context).status();
    Require(Succeeded(status) || !HasReason(status, reason::kFileTruncated));
  }
}

// Reads the tensors and the config of `entry`: whole, and then under `key` with
// NumPy arrays.
inline void ReadEntry(const Folder& folder, const ModelEntry& entry,
                      const std::string& key) {
  static const auto kSpillArea =
      std::make_shared<SpillArea>(std::filesystem::temp_directory_path(), kGiB);
  const Context context(SmallLimits());
  for (const std::string& top_level_key : {std::string(), key}) {
    const ReadOptions options{.top_level_key = top_level_key,
                              .spill_area = kSpillArea,
                              .numpy_arrays = !top_level_key.empty()};
    const auto checkpoint = ReadCheckpoint(folder, entry, options, context);
    if (Succeeded(checkpoint.status())) ReadTensors(*checkpoint, context);
    const auto config = ReadConfig(folder, entry, options, context);
    if (!Succeeded(config.status())) return;
    for (const v1::ConfigEntry& value : *config) {
      Require(v1::ConfigEntry().ParseFromString(value.SerializeAsString()));
    }
  }
}

inline void ReadModel(std::string bytes, const std::string& key,
                      std::map<std::string, FilePtr> siblings = {}) {
  const ModelEntry entry{"model", MakeMemoryFile("model", std::move(bytes))};
  siblings[entry.path] = entry.file;
  ReadEntry(*MakeFixedFolder(std::move(siblings)), entry, key);
}

}  // namespace loadstone::fuzz

#endif  // LOADSTONE_TESTS_FUZZ_READ_MODEL_H_
