// The input is a shard index, beside the shards "a" and "b".

#include <cstddef>
#include <cstdint>
#include <string>

#include "core/formats/common/little_endian.h"
#include "core/formats/shard_index.h"
#include "tests/fuzz/read_model.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string bytes = loadstone::fuzz::BytesOf(data, size);
  if (!loadstone::LooksLikeShardIndex(bytes)) return -1;
  const std::string header =
      R"({"w":{"dtype":"U8","shape":[1],"data_offsets":[0,1]},)"
      R"("x.y":{"dtype":"U8","shape":[],"data_offsets":[1,2]}})";
  const loadstone::FilePtr shard = loadstone::MakeMemoryFile(
      "shard",
      loadstone::LittleEndianBytes<uint64_t>(header.size()) + header + "12");
  loadstone::fuzz::ReadModel(bytes, "x", {{"a", shard}, {"b", shard}});
  return 0;
}
