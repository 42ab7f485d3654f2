#include "core/formats/common/nested.h"

#include <string>
#include <utility>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/common/top_level_key.h"

namespace loadstone {

absl::Status AddNested(absl::string_view key, Checkpoint inner,
                       TensorTally& tally, Checkpoint& outer) {
  // That a plain value holds no tensors is no news.
  if (inner.tensors.empty() && inner.why_none_listed.empty()) {
    return absl::OkStatus();
  }
  for (const std::string& warning : inner.warnings) {
    // Its advice is for a file that can be named.
    outer.warnings.push_back(
        absl::StrCat("in ", Quote(key),
                     ", once it is saved as a file of its own: ", warning));
    if (inner.tensors.empty() && outer.tensors.empty()) {
      outer.why_none_listed = outer.warnings.back();
    }
  }
  const bool is_lone =
      inner.tensors.size() == 1 && inner.tensors[0].name == kLoneTensorName;
  for (NamedTensor& named : inner.tensors) {
    named.name =
        is_lone ? std::string(key) : absl::StrCat(key, ".", named.name);
    named.source_names = {named.name};
    RETURN_IF_ERROR(tally.Add(named.name));
    outer.tensors.push_back(std::move(named));
  }
  return absl::OkStatus();
}

}  // namespace loadstone
