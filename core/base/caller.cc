#include "core/base/caller.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace loadstone {

Prefixes::Prefixes(std::vector<std::string> prefixes) {
  std::sort(prefixes.begin(), prefixes.end());
  list_ = std::move(prefixes);
}

bool Prefixes::Covers(absl::string_view name) const {
  if (!list_) return true;
  const std::string folder = absl::StrCat(name, "/");
  return absl::c_any_of(*list_, [&](const std::string& prefix) {
    return folder.starts_with(prefix);
  });
}

bool Prefixes::Reaches(absl::string_view name) const {
  if (!list_ || name.empty()) return true;
  const std::string folder = absl::StrCat(name, "/");
  return absl::c_any_of(*list_, [&](const std::string& prefix) {
    return folder.starts_with(prefix) || prefix.starts_with(folder);
  });
}

absl::Status Prefixes::Check(absl::string_view name) const {
  if (Covers(name)) return absl::OkStatus();
  return Error(reason::kSourceNotAllowed, "the token may not use ", Quote(name),
               "; the server's operator can add a prefix to its models=");
}

}  // namespace loadstone
