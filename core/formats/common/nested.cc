#include "core/formats/common/nested.h"

#include <string>
#include <utility>

#include "absl/strings/match.h"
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
    // A top-level key does not reach into `inner`, unlike the other remedies.
    const bool needs_own_file = absl::StrContains(warning, "top_level_key");
    outer.warnings.push_back(absl::StrCat(
        "in ", Quote(key),
        needs_own_file ? ", once it is saved as a file of its own: " : ": ",
        warning));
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
