// The input is a pickle, which no container's checksum shields from mutation.

#include <cstddef>
#include <cstdint>
#include <string>

#include "tests/fuzz/read_model.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string bytes = loadstone::fuzz::BytesOf(data, size);
  // PROTO makes any program pass for a pickle.
  loadstone::fuzz::ReadModel("\x80\x02" + bytes, "args.lr");
  return 0;
}
