#include <algorithm>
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

// One thread, into memory that is ready: page faults would cost more than the
// kernel does.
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
      const std::unique_ptr<char, decltype(&std::free)> out(
          static_cast<char*>(std::aligned_alloc(64, extent.size())), std::free);
      std::fill_n(out.get(), extent.size(), 1);
      RETURN_IF_ERROR(stopwatch.Time([&] {
        ASSIGN_OR_RETURN(const LazyTensor transposed, matrix.Permute({1, 0}));
        return Fill(transposed, 0, {out.get(), extent.size()}, {});
      }));
      digest += TensorDigest(extent.name, {out.get(), extent.size()});
    }
    return digest;
  });
}

}  // namespace loadstone::bench
