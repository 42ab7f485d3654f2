#include "core/sources/local_paths.h"

#include <filesystem>
#include <string>
#include <system_error>
#include <vector>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/sources/root_source.h"

namespace loadstone {
namespace {

absl::Status LocalPathError(const std::error_code& error,
                            absl::string_view path) {
  const bool denied = error == std::errc::permission_denied;
  return Error(denied ? reason::kSourceForbidden : reason::kModelNotFound,
               "cannot open ", Quote(path), ": ", error.message());
}

}  // namespace

absl::StatusOr<ResolvedModel> ResolveLocalPath(
    const RootSet& roots, const std::string& working_folder,
    absl::string_view path, const Context& context) {
  namespace fs = std::filesystem;
  const fs::path given = fs::path(working_folder) / std::string(path);
  std::error_code error;
  const bool is_folder = fs::is_directory(given, error);
  if (error) return LocalPathError(error, path);
  // A link to a file is not followed here, because its shards and external data
  // lie beside the link, as in a hub cache.
  fs::path absolute =
      fs::canonical(is_folder ? given : given.parent_path(), error);
  if (error) return LocalPathError(error, path);
  if (!is_folder) absolute /= given.filename();
  if (!IsValidUtf8(absolute.native())) {
    return Error(reason::kInvalidPath, "the path ", Quote(absolute.native()),
                 " is not UTF-8; rename it, or move the model");
  }
  return ResolveInRoots(roots, absolute.native(), context);
}

absl::StatusOr<std::vector<ListedModel>> ListLocalPaths(
    const RootSet& roots, const std::string& working_folder,
    const ListQuery& query, const NameFilter& is_model,
    const Context& context) {
  namespace fs = std::filesystem;
  // The prefix's folder, as it was written and as the root knows it. Each is
  // empty or ends in a slash.
  const std::string written =
      query.prefix.substr(0, query.prefix.rfind('/') + 1);
  std::error_code error;
  const fs::path folder =
      fs::canonical(fs::path(working_folder) / written, error);
  if (error) return LocalPathError(error, written);
  const std::string real = (folder / "").relative_path();

  ListQuery from_root = query;
  from_root.prefix.replace(0, written.size(), real);
  if (query.after.starts_with(written)) {
    from_root.after.replace(0, written.size(), real);
  }
  ASSIGN_OR_RETURN(std::vector<ListedModel> models,
                   ListRoots(roots, from_root, is_model, context));
  for (ListedModel& model : models) {
    model.model.replace(0, real.size(), written);
  }
  return models;
}

}  // namespace loadstone
