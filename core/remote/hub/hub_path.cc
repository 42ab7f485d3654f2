#include "core/remote/hub/hub_path.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/io/folder.h"
#include "core/remote/http/http.h"

namespace loadstone {
namespace {

// What may stand in place of "models" after the scheme.
constexpr absl::string_view kOtherTypes[] = {"datasets", "spaces", "kernels",
                                             "buckets"};

bool IsRepoSegment(absl::string_view name) {
  return !name.empty() && name[0] != '.' &&
         std::all_of(name.begin(), name.end(), [](char c) {
           return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_';
         });
}

// Git allows none of what this refuses, and a server might take dots for a
// path.
bool IsRevision(absl::string_view name) {
  return !name.empty() && name[0] != '.' && !absl::StrContains(name, "..") &&
         IsValidUtf8(name) &&
         std::none_of(name.begin(), name.end(), absl::ascii_iscntrl);
}

}  // namespace

absl::StatusOr<HubPath> HubPath::Parse(absl::string_view url) {
  const std::string short_name = ShortHubName(url);
  const std::vector<std::string> segments =
      absl::StrSplit(absl::StripPrefix(short_name, kHubScheme), '/');
  if (absl::c_linear_search(kOtherTypes, segments[0])) {
    return Error(reason::kInvalidPath, Quote(url), " is among the hub's ",
                 segments[0],
                 ", and only model repositories can be loaded; write "
                 "hf://ORG/REPO[@REV][/FILE], or upload the file");
  }
  const std::string second = segments.size() > 1 ? segments[1] : "";
  const size_t at = second.find('@');
  const std::string name = second.substr(0, at);
  std::string revision =
      at == second.npos ? "main" : UrlDecode(second.substr(at + 1));
  size_t used = 2;
  if (revision == "refs" && segments.size() >= 4 &&
      (segments[2] == "pr" || segments[2] == "convert")) {
    absl::StrAppend(&revision, "/", segments[2], "/", segments[3]);
    used = 4;
  }
  if (!IsRepoSegment(segments[0]) || !IsRepoSegment(name) ||
      !IsRevision(revision)) {
    return Error(reason::kInvalidPath, Quote(url),
                 " does not name a model on the hub; write "
                 "hf://ORG/REPO[@REV][/FILE]");
  }
  ASSIGN_OR_RETURN(std::string path,
                   NormalizePath(absl::StrJoin(segments.begin() + used,
                                               segments.end(), "/")));
  return HubPath{JoinPath(segments[0], name), std::move(revision),
                 std::move(path)};
}

std::string HubPath::url() const {
  return JoinPath(absl::StrCat(kHubScheme, repo, "@", UrlEncode(revision)),
                  path);
}

bool HubPath::is_pinned() const { return IsCommit(revision); }

std::string ShortHubName(absl::string_view name) {
  if (!absl::ConsumePrefix(&name, "hf://models/")) return std::string(name);
  return absl::StrCat(kHubScheme, name);
}

bool IsCommit(absl::string_view text) {
  return text.size() == 40 &&
         text.find_first_not_of("0123456789abcdef") == text.npos;
}

}  // namespace loadstone
