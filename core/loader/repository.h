#ifndef LOADSTONE_CORE_LOADER_REPOSITORY_H_
#define LOADSTONE_CORE_LOADER_REPOSITORY_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/folder/model_folder.h"
#include "core/loader/lookup.h"
#include "core/loader/view_folder.h"

namespace loadstone {

// The bucket that offers repositories, under the keys ID/COMMIT/PATH.
inline constexpr char kBucket[] = "models";

// "s3://models/ID/COMMIT/".
std::string BucketAddress(absl::string_view id, absl::string_view commit);

// A model as the hub's clients name it.
struct RepositoryQuery {
  // Passes IsRepositoryId().
  std::string id;
  // "main" or a commit. The hub's own repositories have other revisions too.
  std::string revision;
  // The file or subfolder that is wanted, or empty for all. The result may lack
  // other files.
  std::string path;
};

// Whether `name` is NAME or ORG/NAME, in the letters that the hub allows. No
// such name leaves a root, is hidden or names another kind of source.
bool IsRepositoryId(absl::string_view name);

// The folder of the published name `query.id`, or else of that model under a
// root, or else that repository of the hub. A name that is or was published
// is never looked for on the hub.
//
// MODEL_NOT_FOUND: it is none of them.
// MODEL_CHANGED: it is one of the first two, and has another commit by now.
absl::StatusOr<std::shared_ptr<const ModelFolder>> LoadRepository(
    Lookup& lookup, const RepositoryQuery& query, const FolderOptions& options,
    const Context& context);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_LOADER_REPOSITORY_H_
