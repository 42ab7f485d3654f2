#ifndef LOADSTONE_CORE_REMOTE_HUB_HUB_PATH_H_
#define LOADSTONE_CORE_REMOTE_HUB_HUB_PATH_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace loadstone {

inline constexpr char kHubScheme[] = "hf://";

struct HubPath {
  // "ORG/REPO".
  std::string repo;
  std::string revision;
  // Of a file or a folder; empty for the top.
  std::string path;

  // From "hf://[models/]ORG/REPO[@REV][/PATH]", with the path normalized. A
  // slash in a revision is written %2F, but for refs/pr/N and
  // refs/convert/NAME. INVALID_PATH.
  static absl::StatusOr<HubPath> Parse(absl::string_view url);
  std::string url() const;
  bool is_pinned() const;
  // The same revision, without the path.
  HubPath top() const { return {repo, revision}; }
};

// A name or prefix that starts with "hf://models/" in its short form, without
// "models/". Any other text is returned as it is.
std::string ShortHubName(absl::string_view name);

// Whether `text` is a commit's full hash.
bool IsCommit(absl::string_view text);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_REMOTE_HUB_HUB_PATH_H_
