// The input is a safetensors file.

#include <cstddef>
#include <cstdint>
#include <string>

#include "core/formats/safetensors/reader.h"
#include "tests/fuzz/read_model.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string bytes = loadstone::fuzz::BytesOf(data, size);
  if (!loadstone::LooksLikeSafetensors(bytes)) return -1;
  loadstone::fuzz::ReadModel(bytes, "layers.1");
  return 0;
}
