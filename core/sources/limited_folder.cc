#include "core/sources/limited_folder.h"

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "core/base/digest.h"
#include "core/base/status.h"

namespace loadstone {
namespace {

class LimitedFolder final : public Folder {
 public:
  LimitedFolder(FolderPtr inner, std::string top, Prefixes prefixes)
      : inner_(std::move(inner)),
        top_(std::move(top)),
        prefixes_(std::move(prefixes)) {}

  absl::StatusOr<FilePtr> Open(const std::string& path,
                               const Context& context) const override {
    RETURN_IF_ERROR(prefixes_.Check(JoinPath(top_, path)));
    return inner_->Open(path, context);
  }

  absl::StatusOr<std::vector<std::string>> List(
      const std::string& path, const Context& context) const override {
    RETURN_IF_ERROR(CheckListing(path));
    ASSIGN_OR_RETURN(auto files, inner_->List(path, context));
    std::erase_if(files, [this](const std::string& file) {
      return !prefixes_.Covers(JoinPath(top_, file));
    });
    return files;
  }

  absl::StatusOr<std::vector<std::string>> ListFolders(
      const std::string& path, const Context& context) const override {
    RETURN_IF_ERROR(CheckListing(path));
    ASSIGN_OR_RETURN(auto folders, inner_->ListFolders(path, context));
    std::erase_if(folders, [this](const std::string& folder) {
      return !prefixes_.Reaches(JoinPath(top_, folder));
    });
    return folders;
  }

 private:
  absl::Status CheckListing(const std::string& path) const {
    const std::string name = JoinPath(top_, path);
    return prefixes_.Reaches(name) ? absl::OkStatus() : prefixes_.Check(name);
  }

  const FolderPtr inner_;
  const std::string top_;
  const Prefixes prefixes_;
};

}  // namespace

ResolvedModel LimitTo(const Prefixes& prefixes, std::string top,
                      ResolvedModel model) {
  if (!prefixes.limited()) return model;
  Sha256 hash;
  for (const std::string& prefix : prefixes.list()) hash.UpdateField(prefix);
  absl::StrAppend(&model.folder_id, " within ", hash.Hex());
  model.folder = std::make_shared<LimitedFolder>(std::move(model.folder),
                                                 std::move(top), prefixes);
  return model;
}

}  // namespace loadstone
