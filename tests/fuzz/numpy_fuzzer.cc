// The input is a .npy or a .npz file.

#include <cstddef>
#include <cstdint>
#include <string>

#include "core/formats/archive/zip_directory.h"
#include "core/formats/numpy/header.h"
#include "tests/fuzz/read_model.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string bytes = loadstone::fuzz::BytesOf(data, size);
  if (!loadstone::numpy::LooksLikeNpy(bytes) &&
      !loadstone::LooksLikeZip(bytes)) {
    return -1;
  }
  loadstone::fuzz::ReadModel(bytes, "net");
  return 0;
}
