#include "core/sources/allow_list.h"

#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/io/folder.h"
#include "core/remote/hub/hub_path.h"
#include "core/remote/s3/s3_client.h"

namespace loadstone {

absl::StatusOr<AllowList> AllowList::Create(
    const std::vector<std::string>& prefixes) {
  AllowList list;
  for (const std::string& prefix : prefixes) {
    const bool is_hub = prefix.starts_with(kHubScheme);
    const std::string scheme = is_hub ? kHubScheme : kS3Scheme;
    const absl::StatusOr<std::string> rest = NormalizePath(
        prefix.starts_with(scheme) ? ShortHubName(prefix).substr(scheme.size())
                                   : "/");
    if (!rest.ok() || absl::StrContains(*rest, '*') ||
        (is_hub && absl::StrContains(*rest, '@'))) {
      return Error(reason::kInvalidConfiguration, "cannot allow ",
                   Quote(prefix),
                   "; give --allow a plain prefix such as hf://ORG/ or "
                   "s3://BUCKET/FOLDER/, without wildcards or a revision");
    }
    list.prefixes_.push_back(scheme + *rest + (rest->empty() ? "" : "/"));
  }
  return list;
}

bool AllowList::Covers(absl::string_view scheme) const {
  return absl::c_any_of(prefixes_, [&](const std::string& prefix) {
    return absl::StartsWith(prefix, scheme);
  });
}

absl::Status AllowList::Check(const std::string& url) const {
  for (const std::string& prefix : prefixes_) {
    if ((url + "/").starts_with(prefix)) return absl::OkStatus();
  }
  return Error(reason::kSourceNotAllowed, "this server may not load ",
               Quote(url), "; its operator can permit that with --allow");
}

}  // namespace loadstone
