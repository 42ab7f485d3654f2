#ifndef LOADSTONE_CORE_FORMATS_PYTORCH_UNLISTED_DATA_H_
#define LOADSTONE_CORE_FORMATS_PYTORCH_UNLISTED_DATA_H_

#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/formats/common/left_out.h"
#include "core/formats/common/read_options.h"
#include "core/formats/pickle/value.h"
#include "core/formats/pytorch/members.h"
#include "core/formats/pytorch/references.h"

namespace loadstone::pytorch {

// An object that has an entry in the manifest.
struct ListedObject {
  const pickle::Object* object;
  bool is_served;
};

// Finds the tensors, arrays and storages that `root` leads to and `listed` does
// not account for, grouped by what it takes to read them. `root` is what the
// options' top-level key selects.
absl::StatusOr<std::vector<LeftOut>> FindUnlistedData(
    MemberTree& tree, const ReferenceGraph& references,
    const pickle::Object& root, absl::Span<const ListedObject> listed,
    const ReadOptions& options);

}  // namespace loadstone::pytorch

#endif  // LOADSTONE_CORE_FORMATS_PYTORCH_UNLISTED_DATA_H_
