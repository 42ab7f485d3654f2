#ifndef LOADSTONE_CORE_SOURCES_ROOT_SET_H_
#define LOADSTONE_CORE_SOURCES_ROOT_SET_H_

#include <sys/stat.h>

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/caller.h"
#include "core/io/descriptor.h"
#include "core/sources/recent_listings.h"

namespace loadstone {

// What a path leads to once every link is followed.
struct Location {
  // The folder itself, or the one that holds `name`. Opened with O_PATH.
  Descriptor folder;
  // Empty for a folder. Open it with O_NOFOLLOW.
  std::string name;
  // The number of the root that it lies in, and its path from there.
  size_t root = 0;
  std::string real_path;
  struct stat status = {};
  // The operator has promised that no file here is ever written to in place.
  bool immutable = false;
};

// The served roots, and the one way to reach what is in them. Paths are walked
// a segment at a time from a root's descriptor, and links are read and followed
// here and never by the kernel. So no rename can lead a walk astray, and
// nothing outside the roots is even looked at. Thread-safe.
class RootSet {
 public:
  static absl::StatusOr<RootSet> Create(const std::vector<std::string>& paths,
                                        bool immutable = false);

  // The same roots, in which no walk looks at anything that `prefixes` do not
  // reach, wherever links point. Cheap.
  RootSet Within(Prefixes prefixes) const;

  size_t size() const { return roots_->size(); }

  // Shared by all copies of this set.
  RecentListings& listings() const { return *listings_; }

  // Follows the normalized `path` from the root numbered `root`.
  // FILE_MISSING, PATH_OUTSIDE_ROOTS, SOURCE_FORBIDDEN, SOURCE_NOT_ALLOWED;
  // INVALID_PATH for a loop.
  absl::StatusOr<Location> Locate(size_t root, const std::string& path) const;

  // The first root that the normalized absolute path starts with, and the rest.
  std::optional<std::pair<size_t, std::string>> Split(
      absl::string_view absolute) const;

 private:
  // Both paths are absolute, without the leading slash.
  struct Root {
    Descriptor folder;
    std::string real_path;
    // As the operator gave it, which may lead through links.
    std::string given_path;
  };
  class Walk;

  std::shared_ptr<const std::vector<Root>> roots_;
  Prefixes prefixes_;
  std::shared_ptr<RecentListings> listings_ =
      std::make_shared<RecentListings>();
  bool immutable_ = false;
};

// The error for a system call on the served `path` that left `error_number`.
absl::Status PathError(int error_number, absl::string_view path);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_SOURCES_ROOT_SET_H_
