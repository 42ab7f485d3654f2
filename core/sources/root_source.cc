#include "core/sources/root_source.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/sources/served_file.h"

namespace loadstone {
namespace {

// The paths of what is in the folder `path`, sorted, with a slash after each
// real folder: in that form a depth-first walk meets files in byte order.
absl::StatusOr<std::vector<std::string>> ReadFolder(const RootSet& roots,
                                                    size_t root,
                                                    const std::string& path,
                                                    const Context& context) {
  ASSIGN_OR_RETURN(const Location location, roots.Locate(root, path));
  if (!location.name.empty()) return PathError(ENOTDIR, path);
  dirent** entries = nullptr;
  const int count =
      scandirat(location.folder.get(), ".", &entries, nullptr, nullptr);
  if (count < 0) return PathError(errno, path);
  const absl::Cleanup release = [&] {
    std::for_each_n(entries, count, free);
    free(static_cast<void*>(entries));
  };
  std::vector<std::string> paths;
  for (const dirent* entry : absl::MakeSpan(entries, count)) {
    RETURN_IF_ERROR(context.Check());
    const absl::string_view name = entry->d_name;
    if (name == "." || name == ".." || !IsValidUtf8(name)) continue;
    struct stat status = {};
    const bool is_folder = entry->d_type == DT_DIR ||
                           (entry->d_type == DT_UNKNOWN &&
                            fstatat(location.folder.get(), entry->d_name,
                                    &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                            S_ISDIR(status.st_mode));
    paths.push_back(absl::StrCat(JoinPath(path, name), is_folder ? "/" : ""));
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

// Whether the error concerns one path, and not the call or the server.
bool IsAboutPath(const absl::Status& status) {
  return HasReason(status, reason::kFileMissing) ||
         HasReason(status, reason::kPathOutsideRoots) ||
         HasReason(status, reason::kSourceForbidden) ||
         HasReason(status, reason::kSourceNotAllowed) ||
         HasReason(status, reason::kInvalidPath);
}

class RootFolder final : public Folder {
 public:
  RootFolder(RootSet roots, size_t root)
      : roots_(std::move(roots)), root_(root) {}

  absl::StatusOr<FilePtr> Open(const std::string& path,
                               const Context& context) const override {
    ASSIGN_OR_RETURN(const Location location, roots_.Locate(root_, path));
    return OpenServedFile(location, path, context);
  }

  absl::StatusOr<std::vector<std::string>> List(
      const std::string& path, const Context& context) const override {
    auto paths = ReadFolder(roots_, root_, path, context);
    std::vector<std::string> files;
    if (HasReason(paths.status(), reason::kFileMissing)) return files;
    RETURN_IF_ERROR(paths.status());
    for (std::string& candidate : *paths) {
      RETURN_IF_ERROR(context.Check());
      if (candidate.ends_with('/')) continue;
      // A bad link stays, so that opening it says what is wrong with it.
      const auto location = roots_.Locate(root_, candidate);
      if (!location.ok() || S_ISREG(location->status.st_mode)) {
        files.push_back(std::move(candidate));
      }
    }
    return files;
  }

  absl::StatusOr<std::vector<std::string>> ListFolders(
      const std::string& path, const Context& context) const override {
    auto paths = ReadFolder(roots_, root_, path, context);
    std::vector<std::string> folders;
    if (HasReason(paths.status(), reason::kFileMissing)) return folders;
    RETURN_IF_ERROR(paths.status());
    for (std::string& candidate : *paths) {
      RETURN_IF_ERROR(context.Check());
      if (candidate.ends_with('/')) candidate.pop_back();
      // A link counts if it leads to a folder within the roots.
      const auto location = roots_.Locate(root_, candidate);
      if (location.ok() && location->name.empty()) {
        folders.push_back(std::move(candidate));
      }
    }
    std::sort(folders.begin(), folders.end());
    return folders;
  }

 private:
  const RootSet roots_;
  const size_t root_;
};

ResolvedModel InRoot(const RootSet& roots, size_t root, std::string path,
                     std::string name) {
  return {std::make_shared<RootFolder>(roots, root),
          absl::StrCat("root:", root), std::move(path), std::move(name)};
}

absl::Status NotFound(absl::string_view model) {
  return Error(reason::kModelNotFound, "model ", Quote(model),
               " was not found under the served roots; ListModels shows what "
               "is there");
}

absl::StatusOr<ResolvedModel> ResolveAbsolute(const RootSet& roots,
                                              absl::string_view model) {
  model.remove_prefix(std::min(model.find_first_not_of('/'), model.size()));
  const absl::StatusOr<std::string> normal = NormalizePath(model);
  const auto split = normal.ok() ? roots.Split(*normal) : std::nullopt;
  if (!split) {
    return Error(reason::kPathOutsideRoots,
                 "the absolute path is outside the served roots, or is not a "
                 "plain path; give a path relative to a root, or upload the "
                 "file");
  }
  const absl::Status found = roots.Locate(split->first, split->second).status();
  if (HasReason(found, reason::kFileMissing)) return NotFound(split->second);
  RETURN_IF_ERROR(found);
  return InRoot(roots, split->first, split->second, absl::StrCat("/", *normal));
}

// Whether the file at `path`, or any file in the folder there, is asked for.
bool CanMatch(const ListQuery& query, const std::string& path) {
  if (!path.ends_with('/')) {
    return path.starts_with(query.prefix) && path > query.after;
  }
  return (path.starts_with(query.prefix) || query.prefix.starts_with(path)) &&
         (path > query.after || query.after.starts_with(path));
}

// ReadFolder() for one page of a listing. A first page always reads the folder,
// since timestamps are too coarse to show every change. Later pages go on with
// what it found, unless the timestamps have changed.
absl::StatusOr<RecentListings::Paths> ReadFolderForPage(
    const RootSet& roots, size_t root, const std::string& path,
    const ListQuery& query, const Context& context) {
  ASSIGN_OR_RETURN(const Location location, roots.Locate(root, path));
  const struct stat& status = location.status;
  std::string version = absl::StrCat(status.st_dev, ":", status.st_ino, ":",
                                     status.st_ctim.tv_sec, ":",
                                     status.st_ctim.tv_nsec, ":", path);
  // A page that starts before this folder is the first to list it.
  if (!query.after.empty() &&
      (path.empty() || query.after.starts_with(path + "/"))) {
    if (auto kept = roots.listings().Find(version)) return kept;
  }
  ASSIGN_OR_RETURN(std::vector<std::string> found,
                   ReadFolder(roots, root, path, context));
  auto paths =
      std::make_shared<const std::vector<std::string>>(std::move(found));
  roots.listings().Keep(std::move(version), paths);
  return paths;
}

// The part of a folder's contents that a walk has yet to visit.
struct Unvisited {
  // Skips all that sorts before the query's start, but for a folder that holds
  // that start.
  Unvisited(RecentListings::Paths all, const ListQuery& query)
      : paths(std::move(all)) {
    next = std::lower_bound(paths->begin(), paths->end(),
                            std::max(query.prefix, query.after));
    if (next != paths->begin()) --next;
  }

  RecentListings::Paths paths;
  std::vector<std::string>::const_iterator next;
};

absl::Status ListRoot(const RootSet& roots, size_t root, const ListQuery& query,
                      const NameFilter& is_model, const Context& context,
                      std::vector<ListedModel>& models) {
  const absl::string_view start = ParentPath(query.prefix);
  if (start.size() >= context.limits().name_bytes.value ||
      NormalizePath(start).value_or("/") != start)
    return absl::OkStatus();
  // From the outermost folder to the one that is being listed.
  std::vector<Unvisited> pending;
  const auto enter = [&](const std::string& folder) -> absl::Status {
    auto children = ReadFolderForPage(roots, root, folder, query, context);
    if (children.ok()) {
      pending.emplace_back(*std::move(children), query);
      return absl::OkStatus();
    }
    return IsAboutPath(children.status()) ? absl::OkStatus()
                                          : children.status();
  };
  RETURN_IF_ERROR(enter(std::string(start)));
  for (size_t found = 0; !pending.empty() && found < query.limit;) {
    RETURN_IF_ERROR(context.Check());
    if (pending.back().next == pending.back().paths->end()) {
      pending.pop_back();
      continue;
    }
    std::string path = *pending.back().next++;
    if (path.size() > context.limits().name_bytes.value ||
        !CanMatch(query, path))
      continue;
    if (path.ends_with('/')) {
      path.pop_back();
      RETURN_IF_ERROR(enter(path));
    } else if (is_model(BaseName(path))) {
      const auto location = roots.Locate(root, path);
      if (IsAboutPath(location.status())) continue;
      RETURN_IF_ERROR(location.status());
      if (!S_ISREG(location->status.st_mode)) continue;
      models.push_back({std::move(path), ListedModel::Kind::kFile,
                        static_cast<uint64_t>(location->status.st_size)});
      ++found;
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ResolvedModel> ResolveInRoots(const RootSet& roots,
                                             absl::string_view model,
                                             const Context& context) {
  if (absl::StartsWith(model, "/")) return ResolveAbsolute(roots, model);
  ASSIGN_OR_RETURN(const std::string path, NormalizePath(model));
  for (size_t root = 0; root < roots.size(); ++root) {
    RETURN_IF_ERROR(context.Check());
    const absl::Status found = roots.Locate(root, path).status();
    if (HasReason(found, reason::kFileMissing)) continue;
    RETURN_IF_ERROR(found);
    // Without its "./", a name with a colon might read as another source's.
    const bool keep_name = path.empty() || absl::StrContains(path, ':');
    return InRoot(roots, root, path, keep_name ? std::string(model) : path);
  }
  return NotFound(model);
}

absl::StatusOr<std::vector<ListedModel>> ListRoots(const RootSet& roots,
                                                   const ListQuery& query,
                                                   const NameFilter& is_model,
                                                   const Context& context) {
  std::vector<ListedModel> models;
  for (size_t root = 0; root < roots.size(); ++root) {
    RETURN_IF_ERROR(ListRoot(roots, root, query, is_model, context, models));
  }
  SortAndTrim(models, query.limit);
  return models;
}

void SortAndTrim(std::vector<ListedModel>& models, size_t limit) {
  std::map<std::string, ListedModel> by_name;
  for (const ListedModel& model : models) by_name.emplace(model.model, model);
  models.clear();
  for (auto& [name, model] : by_name) {
    if (models.size() < limit) models.push_back(std::move(model));
  }
}

}  // namespace loadstone
