#ifndef LOADSTONE_CORE_LOADER_PIPELINE_MERGES_H_
#define LOADSTONE_CORE_LOADER_PIPELINE_MERGES_H_

#include <map>
#include <set>
#include <string>

#include "absl/status/status.h"
#include "core/base/context.h"
#include "core/loader/lookup.h"

namespace loadstone {

// Shares out a view's adapters among a pipeline's components, so that each
// merges what an adapter has for it, and nothing of an adapter is lost.
class PipelineMerges {
 public:
  explicit PipelineMerges(Lookup& lookup) : lookup_(lookup) {}

  // Narrows the MergeLora steps of `view`, and of the views that `source` was
  // published with, to the component in the subfolder `folder`.
  absl::Status Narrow(const std::string& folder, Source& source, v1::View& view,
                      const Context& context);

  // STEP_NOT_APPLICABLE if an adapter is for a component that was not seen.
  absl::Status CheckAllPlaced() const;

 private:
  absl::Status NarrowView(const std::string& folder,
                          const AdapterSources& adapters, const Source& owner,
                          v1::View& view, const Context& context);

  Lookup& lookup_;
  std::set<std::string> seen_;
  // The error for each component that an adapter is for.
  std::map<std::string, absl::Status> if_missing_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_LOADER_PIPELINE_MERGES_H_
