#ifndef LOADSTONE_CORE_SOURCES_ROOT_SOURCE_H_
#define LOADSTONE_CORE_SOURCES_ROOT_SOURCE_H_

#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/context.h"
#include "core/sources/root_set.h"
#include "core/sources/sources.h"
#include "core/store/model_names.h"

namespace loadstone {

// Finds a relative path in the first root that has it, or an absolute one in
// the root that it starts with.
absl::StatusOr<ResolvedModel> ResolveInRoots(const RootSet& roots,
                                             absl::string_view model,
                                             const Context& context);

// Lists the files that pass `is_model`, links to files included. A link to a
// folder is entered only if the prefix names it: what it holds is listed under
// its real name, and loops cannot arise.
absl::StatusOr<std::vector<ListedModel>> ListRoots(const RootSet& roots,
                                                   const ListQuery& query,
                                                   const NameFilter& is_model,
                                                   const Context& context);

// Puts `models` in order and keeps the first `limit`. Of two with one name the
// earlier stays.
void SortAndTrim(std::vector<ListedModel>& models, size_t limit);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_SOURCES_ROOT_SOURCE_H_
