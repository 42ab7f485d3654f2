// The input is a Burnpack file.

#include <cstddef>
#include <cstdint>
#include <string>

#include "core/formats/burnpack/reader.h"
#include "tests/fuzz/read_model.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string bytes = loadstone::fuzz::BytesOf(data, size);
  if (!loadstone::LooksLikeBurnpack(bytes)) return -1;
  loadstone::fuzz::ReadModel(bytes, "weight");
  return 0;
}
