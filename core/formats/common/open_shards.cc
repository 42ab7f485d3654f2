#include "core/formats/common/open_shards.h"

#include <future>
#include <string>
#include <utility>
#include <vector>

#include "core/base/status.h"
#include "core/base/text.h"

namespace loadstone {

// Opening a remote file takes a round trip or two, so several are opened at
// once. Parsing stays serial, which bounds its memory.
absl::StatusOr<std::vector<FilePtr>> OpenShards(
    const Folder& folder, const std::string& index_path,
    absl::Span<const std::string> names, const Context& context,
    absl::string_view index) {
  constexpr size_t kOpenedAtOnce = 8;
  std::vector<FilePtr> files;
  std::vector<std::string> missing;
  for (size_t first = 0; first < names.size(); first += kOpenedAtOnce) {
    std::vector<std::future<absl::StatusOr<FilePtr>>> opening;
    for (const std::string& name : names.subspan(first, kOpenedAtOnce)) {
      opening.push_back(std::async(
          [&] { return OpenSibling(folder, index_path, name, context); }));
    }
    for (size_t i = 0; i < opening.size(); ++i) {
      absl::StatusOr<FilePtr> file = opening[i].get();
      if (HasReason(file.status(), reason::kFileMissing)) {
        missing.push_back(names[first + i]);
      } else {
        ASSIGN_OR_RETURN(files.emplace_back(), std::move(file));
      }
    }
    RETURN_IF_ERROR(context.Check());
  }
  if (missing.empty()) return files;
  return Error(
      reason::kFileMissing, "of ", index, "'s ", names.size(), " shards, ",
      QuoteSome(missing), missing.size() == 1 ? " is" : " are",
      " missing; put every shard beside ", index, ", or in its bundle");
}

}  // namespace loadstone
