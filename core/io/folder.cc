#include "core/io/folder.h"

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace loadstone {
namespace {

class FixedFolder final : public Folder {
 public:
  explicit FixedFolder(std::map<std::string, FilePtr> files)
      : files_(std::move(files)) {}

  absl::StatusOr<FilePtr> Open(const std::string& path,
                               const Context&) const override {
    const auto found = files_.find(path);
    if (found != files_.end()) return found->second;
    return Error(reason::kFileMissing, "there is no file ", Quote(path));
  }

  absl::StatusOr<std::vector<std::string>> List(const std::string& path,
                                                const Context&) const override {
    std::vector<std::string> paths;
    for (const auto& [candidate, file] : files_) {
      if (ParentPath(candidate) == path) paths.push_back(candidate);
    }
    return paths;
  }

  absl::StatusOr<std::vector<std::string>> ListFolders(
      const std::string& path, const Context&) const override {
    std::vector<absl::string_view> paths;
    paths.reserve(files_.size());
    for (const auto& file : files_) paths.push_back(file.first);
    return FoldersAmong(paths, path);
  }

 private:
  const std::map<std::string, FilePtr> files_;
};

}  // namespace

FolderPtr MakeFixedFolder(std::map<std::string, FilePtr> files) {
  return std::make_shared<FixedFolder>(std::move(files));
}

absl::StatusOr<std::string> NormalizePath(absl::string_view path) {
  // The most that max-name-bytes can be set to. Walking a path takes many
  // times its size.
  constexpr Limit kPathBytes = {"max-name-bytes", 64 * kKiB};
  RETURN_IF_ERROR(kPathBytes.Check(path.size(), "the length of a path"));
  const auto invalid = [path](absl::string_view cause) {
    return Error(
        reason::kInvalidPath, "the path ", Quote(path), " ", cause,
        "; give a plain relative path, such as 'llama/model.safetensors'");
  };
  if (absl::StartsWith(path, "/")) return invalid("is absolute");
  if (absl::StrContains(path, '\0')) return invalid("has a NUL in it");
  if (!IsValidUtf8(path)) return invalid("is not UTF-8");
  std::string normal;
  for (const absl::string_view segment :
       absl::StrSplit(path, '/', absl::SkipEmpty())) {
    if (segment == "..")
      return invalid("could lead outside its folder by '..'");
    if (segment != ".")
      absl::StrAppend(&normal, normal.empty() ? "" : "/", segment);
  }
  return normal;
}

absl::string_view ParentPath(absl::string_view path) {
  const size_t slash = path.rfind('/');
  return path.substr(0, slash == absl::string_view::npos ? 0 : slash);
}

absl::string_view BaseName(absl::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

std::string JoinPath(absl::string_view folder, absl::string_view name) {
  return absl::StrCat(folder, folder.empty() || name.empty() ? "" : "/", name);
}

std::vector<std::string> FoldersAmong(
    const std::vector<absl::string_view>& files, absl::string_view folder) {
  const std::string prefix = folder.empty() ? "" : absl::StrCat(folder, "/");
  std::set<absl::string_view> folders;
  for (const absl::string_view file : files) {
    if (!absl::StartsWith(file, prefix)) continue;
    const size_t slash = file.find('/', prefix.size());
    if (slash != absl::string_view::npos) folders.insert(file.substr(0, slash));
  }
  return {folders.begin(), folders.end()};
}

absl::StatusOr<FilePtr> OpenSibling(const Folder& folder,
                                    absl::string_view referrer,
                                    absl::string_view name,
                                    const Context& context) {
  ASSIGN_OR_RETURN(const std::string relative, NormalizePath(name));
  return folder.Open(JoinPath(ParentPath(referrer), relative), context);
}

}  // namespace loadstone
