#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "core/base/status.h"
#include "core/tensor/fill.h"
#include "tests/bench/contender.h"

namespace loadstone::bench {

// One thread, from memory to newly allocated memory, as torch does it.
absl::Status Transpose(Arguments arguments) {
  const std::vector<Extent> layout = ReadLayout(arguments[0]);
  std::ifstream file(arguments[0] + ".safetensors", std::ios::binary);
  return Compete([&](Stopwatch& stopwatch) -> absl::StatusOr<uint64_t> {
    uint64_t digest = 0;
    for (const Extent& extent : layout) {
      std::string bytes(extent.size(), '\0');
      file.seekg(extent.offset).read(bytes.data(), bytes.size());
      ASSIGN_OR_RETURN(const LazyTensor matrix,
                       LazyTensor::FromBytes(std::move(bytes), DATA_TYPE_F32,
                                             {extent.rows, extent.columns}));
      std::unique_ptr<char, decltype(&std::free)> out(nullptr, std::free);
      RETURN_IF_ERROR(stopwatch.Time([&] {
        out.reset(static_cast<char*>(std::aligned_alloc(64, extent.size())));
        ASSIGN_OR_RETURN(const LazyTensor transposed, matrix.Permute({1, 0}));
        return Fill(transposed, 0, {out.get(), extent.size()}, {});
      }));
      digest += TensorDigest(extent.name, {out.get(), extent.size()});
    }
    return digest;
  });
}

}  // namespace loadstone::bench
