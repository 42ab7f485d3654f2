// The input is a PyTorch checkpoint in any of its containers, or an archive of
// a model's files.

#include <cstddef>
#include <cstdint>
#include <string>

#include "core/formats/pytorch/reader.h"
#include "tests/fuzz/read_model.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string bytes = loadstone::fuzz::BytesOf(data, size);
  if (!loadstone::LooksLikePytorch(bytes)) return -1;
  loadstone::fuzz::ReadModel(bytes, "layers.0");
  return 0;
}
