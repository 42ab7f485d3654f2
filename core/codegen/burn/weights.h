#ifndef LOADSTONE_CORE_CODEGEN_BURN_WEIGHTS_H_
#define LOADSTONE_CORE_CODEGEN_BURN_WEIGHTS_H_

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/base/context.h"
#include "core/codegen/burn/program.h"
#include "core/tensor/named_tensor.h"

namespace loadstone::burn {

struct StoredWeights {
  // Named by their field paths, such as "part1.conv2d1.weight".
  std::vector<NamedTensor> tensors;
  // The type that each float weight needs once loaded; empty if all are stored
  // so.
  std::map<std::string, DataType> float_types;
};

// Float weights take `precision`, if one is given, but for those that it would
// overflow, such as a mask of the least f32: they keep their type.
absl::StatusOr<StoredWeights> CollectWeights(absl::Span<const Weight> weights,
                                             DataType precision,
                                             const Context& context);

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_WEIGHTS_H_
