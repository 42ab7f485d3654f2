#ifndef LOADSTONE_CORE_SOURCES_LOCAL_PATHS_H_
#define LOADSTONE_CORE_SOURCES_LOCAL_PATHS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/context.h"
#include "core/sources/root_set.h"
#include "core/sources/sources.h"

// Lets a private server, whose one root is "/", read paths as its user's shell
// would: relative to `working_folder`, and with ".." allowed.
namespace loadstone {

// As ResolveInRoots(). The result names the model by its absolute path.
absl::StatusOr<ResolvedModel> ResolveLocalPath(
    const RootSet& roots, const std::string& working_folder,
    absl::string_view path, const Context& context);

// As ListRoots(). The names start with the query's prefix as it was written.
absl::StatusOr<std::vector<ListedModel>> ListLocalPaths(
    const RootSet& roots, const std::string& working_folder,
    const ListQuery& query, const NameFilter& is_model, const Context& context);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_SOURCES_LOCAL_PATHS_H_
