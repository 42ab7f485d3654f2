#include "core/sources/root_set.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <filesystem>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/io/folder.h"

namespace loadstone {
namespace {

constexpr int kMaxLinks = 40;  // As in Linux.
constexpr int kMaxSteps = 8192;
constexpr int kFolderFlags = O_PATH | O_DIRECTORY | O_CLOEXEC;

// The rest of `path`, if it is `folder` or lies below it.
std::optional<absl::string_view> Below(absl::string_view folder,
                                       absl::string_view path) {
  if (folder.empty()) return path;
  if (!absl::ConsumePrefix(&path, folder)) return std::nullopt;
  if (path.empty() || absl::ConsumePrefix(&path, "/")) return path;
  return std::nullopt;
}

std::string WithoutOuterSlashes(const std::filesystem::path& path) {
  return std::string(
      absl::StripSuffix(absl::StripPrefix(path.native(), "/"), "/"));
}

}  // namespace

// The state of one Locate(). When a link leads out of the roots, the walk
// follows the path as text, without touching the file system, and fails unless
// the path enters a root again.
class RootSet::Walk {
 public:
  Walk(const RootSet& set, const std::string& path)
      : roots_(*set.roots_), prefixes_(set.prefixes_), path_(path) {}

  absl::StatusOr<Location> From(const Root& root) {
    Push(path_);
    RETURN_IF_ERROR(Enter(root));
    for (int steps = 0; !pending_.empty(); ++steps) {
      if (steps > kMaxSteps || links_ > kMaxLinks) {
        return Error(reason::kInvalidPath, "the path ", Quote(path_),
                     " leads through too many links; look for a loop");
      }
      const std::string segment = std::move(pending_.back());
      pending_.pop_back();
      if (segment == "..") {
        RETURN_IF_ERROR(Restart(Parent()));
      } else if (root_ == nullptr) {
        above_ = JoinPath(above_, segment);
        RETURN_IF_ERROR(ApproachRoot());
      } else {
        RETURN_IF_ERROR(Descend(segment));
      }
    }
    if (root_ == nullptr) return Outside();
    // A folder above the prefixes is open only under its own name, by which
    // those who list it can filter what it holds.
    if (!prefixes_.Covers(at_.real_path) && (links_ > 0 || !at_.name.empty())) {
      return NotCovered();
    }
    if (at_.name.empty() && fstat(at_.folder.get(), &at_.status) != 0) {
      return PathError(errno, path_);
    }
    return std::move(at_);
  }

 private:
  // Says nothing of where a link points, or whether anything is there.
  absl::Status NotCovered() const {
    return Error(reason::kSourceNotAllowed, Quote(path_),
                 " leads outside the models that the token may use; the "
                 "server's operator can add the target to its models=");
  }

  absl::Status Outside() const {
    if (!prefixes_.Covers("")) return NotCovered();
    return Error(reason::kPathOutsideRoots, Quote(path_),
                 " leads through a link to outside the served roots; serve the "
                 "link's target too (for a hub cache, the whole cache: the "
                 "folder that holds "
                 "'blobs' and each 'models--ORG--REPO')");
  }

  // Puts the segments of `path` before those still to be walked.
  void Push(absl::string_view path) {
    const size_t start = pending_.size();
    for (const absl::string_view segment :
         absl::StrSplit(path, '/', absl::SkipEmpty())) {
      if (segment != ".") pending_.emplace_back(segment);
    }
    std::reverse(pending_.begin() + start, pending_.end());
  }

  std::string Parent() const {
    return std::string(ParentPath(
        root_ == nullptr ? above_ : JoinPath(root_->real_path, at_.real_path)));
  }

  absl::Status Restart(absl::string_view absolute) {
    Push(absolute);
    root_ = nullptr;
    above_.clear();
    return ApproachRoot();
  }

  absl::Status ApproachRoot() {
    bool on_the_way = false;
    for (const Root& root : roots_) {
      if (above_ == root.real_path || above_ == root.given_path) {
        return Enter(root);
      }
      on_the_way = on_the_way || Below(above_, root.real_path).has_value() ||
                   Below(above_, root.given_path).has_value();
    }
    return on_the_way ? absl::OkStatus() : Outside();
  }

  absl::Status Enter(const Root& root) {
    root_ = &root;
    at_.root = &root - roots_.data();
    at_.real_path.clear();
    return MoveTo(fcntl(root.folder.get(), F_DUPFD_CLOEXEC, 0));
  }

  absl::Status MoveTo(int folder) {
    if (folder < 0) return PathError(errno, path_);
    at_.folder = Descriptor(folder);
    return absl::OkStatus();
  }

  absl::Status Descend(const std::string& name) {
    if (!prefixes_.Reaches(JoinPath(at_.real_path, name))) return NotCovered();
    const int folder = at_.folder.get();
    if (fstatat(folder, name.c_str(), &at_.status, AT_SYMLINK_NOFOLLOW) != 0) {
      return PathError(errno, path_);
    }
    if (S_ISLNK(at_.status.st_mode)) return Follow(name);
    at_.real_path = JoinPath(at_.real_path, name);
    if (S_ISDIR(at_.status.st_mode)) {
      return MoveTo(openat(folder, name.c_str(), kFolderFlags | O_NOFOLLOW));
    }
    if (!pending_.empty()) return PathError(ENOTDIR, path_);
    at_.name = name;
    return absl::OkStatus();
  }

  absl::Status Follow(const std::string& name) {
    ++links_;
    std::string target(PATH_MAX, '\0');
    const ssize_t length = readlinkat(at_.folder.get(), name.c_str(),
                                      target.data(), target.size());
    if (length < 0 && errno == EINVAL) {  // No longer a link: look again.
      pending_.push_back(name);
      return absl::OkStatus();
    }
    if (length < 0) return PathError(errno, path_);
    target.resize(length);
    if (target.starts_with('/')) return Restart(target);
    Push(target);
    return absl::OkStatus();
  }

  const std::vector<Root>& roots_;
  const Prefixes& prefixes_;
  const std::string& path_;
  // The next segment is last.
  std::vector<std::string> pending_;
  int links_ = 0;
  // The walk is at `at_` in `root_` or, if that is null, at `above_`.
  const Root* root_ = nullptr;
  Location at_;
  std::string above_;
};

absl::StatusOr<RootSet> RootSet::Create(const std::vector<std::string>& paths,
                                        bool immutable) {
  std::vector<Root> roots;
  for (const std::string& path : paths) {
    std::error_code error;
    const std::filesystem::path real = std::filesystem::canonical(path, error);
    Descriptor folder(error ? -1 : open(real.c_str(), kFolderFlags));
    if (!folder.valid()) {
      return Error(
          reason::kInvalidConfiguration, "cannot serve the root ", Quote(path),
          ": ", std::generic_category().message(error ? error.value() : errno),
          "; give --root a folder that exists");
    }
    roots.push_back(
        {std::move(folder), WithoutOuterSlashes(real),
         WithoutOuterSlashes(
             std::filesystem::absolute(path, error).lexically_normal())});
  }
  RootSet set;
  set.roots_ = std::make_shared<const std::vector<Root>>(std::move(roots));
  set.immutable_ = immutable;
  return set;
}

RootSet RootSet::Within(Prefixes prefixes) const {
  RootSet set = *this;
  set.prefixes_ = std::move(prefixes);
  return set;
}

absl::StatusOr<Location> RootSet::Locate(size_t root,
                                         const std::string& path) const {
  ASSIGN_OR_RETURN(Location location, Walk(*this, path).From((*roots_)[root]));
  location.immutable = immutable_;
  return location;
}

std::optional<std::pair<size_t, std::string>> RootSet::Split(
    absl::string_view absolute) const {
  absolute = absl::StripPrefix(absolute, "/");
  for (size_t i = 0; i < size(); ++i) {
    auto rest = Below((*roots_)[i].given_path, absolute);
    if (!rest) rest = Below((*roots_)[i].real_path, absolute);
    if (rest) return std::pair(i, std::string(*rest));
  }
  return std::nullopt;
}

absl::Status PathError(int error_number, absl::string_view path) {
  switch (error_number) {
    case ENOENT:
    case ENOTDIR:
    case ENAMETOOLONG:
    case ESTALE:
      return Error(reason::kFileMissing, "there is no file ", Quote(path));
    case ELOOP:
      return Error(reason::kModelChanged, Quote(path),
                   " was replaced while it was being opened; try again");
    case EACCES:
    case EPERM:
      return Error(reason::kSourceForbidden, "the server may not read ",
                   Quote(path), "; give the server's user access to it");
    default:
      return SystemError(error_number, absl::StrCat("open ", Quote(path)));
  }
}

}  // namespace loadstone
