#ifndef LOADSTONE_CORE_LOADER_SOURCE_SET_H_
#define LOADSTONE_CORE_LOADER_SOURCE_SET_H_

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/cache/recording_folder.h"
#include "core/loader/published_view.h"
#include "core/sources/sources.h"

namespace loadstone {

struct FollowedModel;
struct Source;

// A view's adapters, by the names that its steps give.
using AdapterSources = std::map<std::string, const Source*>;

// A model that one call has resolved.
struct Source {
  // What lies between a caller who gave a published name and its model.
  struct Published {
    // The one that the caller gave comes first.
    std::vector<std::string> names;
    // What the last of them stands for.
    std::string model;
    ViewStack views;
    // Of each of `views`, as its publisher may read them.
    std::vector<AdapterSources> adapters;
    // As in FollowedModel.
    bool concealed = false;
  };

  // A failure to read the model, as the caller may see it.
  absl::Status Conceal(const absl::Status& status) const;

  ResolvedModel model;
  // `model.folder`, but each file is opened only once in the call.
  std::shared_ptr<const RecordingFolder> folder;
  // If set, `folder` may hold more than the caller may see. Read it through
  // Lookup, which applies the published views.
  std::optional<Published> published;
};

// The sources and open files that one call has resolved. A call reaches files
// through this alone, so a cached result is good only for a call that has
// itself resolved, and so may read, every source that the result came from.
// Not thread-safe.
class SourceSet {
 public:
  // `sources` must outlive this.
  SourceSet(const Sources& sources, Caller caller)
      : sources_(sources), caller_(std::move(caller)) {}

  // Resolves a model's name, with the errors of FollowName(). The result
  // lives as long as this set.
  absl::StatusOr<const Source*> Add(absl::string_view model,
                                    const Context& context);

  // Resolves the adapters of the caller's own view, each only once in the call.
  absl::StatusOr<AdapterSources> AddAdapters(const v1::View& view,
                                             const Context& context);

  // The version of a file that this call sees: the one that it first opened.
  // FILE_MISSING also if the file's source is not in this set.
  absl::StatusOr<FilePtr> Open(const FileKey& key,
                               const Context& context) const;
  // The version that the source holds now.
  absl::StatusOr<FilePtr> Reopen(const FileKey& key,
                                 const Context& context) const;

 private:
  // An adapter may be a published name, but not one that merges adapters in
  // turn. So no names can lead in a cycle, or to ever more sources.
  absl::StatusOr<const Source*> AddFollowed(const FollowedModel& followed,
                                            bool is_adapter,
                                            const Context& context);
  absl::StatusOr<Source::Published> ReadPublished(const FollowedModel& followed,
                                                  bool is_adapter,
                                                  const Context& context);
  // The first model that was found in `key`'s source.
  absl::StatusOr<const Source*> Find(const FileKey& key) const;

  const Sources& sources_;
  const Caller caller_;
  std::deque<Source> resolved_;
  AdapterSources own_adapters_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_LOADER_SOURCE_SET_H_
