#ifndef LOADSTONE_CORE_LOADER_SOURCE_SET_H_
#define LOADSTONE_CORE_LOADER_SOURCE_SET_H_

#include <deque>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/cache/recording_folder.h"
#include "core/sources/sources.h"

namespace loadstone {

// A model that one call has resolved.
struct Source {
  ResolvedModel model;
  // `model.folder`, but each file is opened only once in the call.
  std::shared_ptr<const RecordingFolder> folder;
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

  // Resolves a model's name, with the errors of Sources::Resolve(). The result
  // lives as long as this set.
  absl::StatusOr<const Source*> Add(absl::string_view model,
                                    const Context& context);

  // The version of a file that this call sees: the one that it first opened.
  // FILE_MISSING also if the file's source is not in this set.
  absl::StatusOr<FilePtr> Open(const FileKey& key,
                               const Context& context) const;
  // The version that the source holds now.
  absl::StatusOr<FilePtr> Reopen(const FileKey& key,
                                 const Context& context) const;

 private:
  // The first model that was found in `key`'s source.
  absl::StatusOr<const Source*> Find(const FileKey& key) const;

  const Sources& sources_;
  const Caller caller_;
  std::deque<Source> resolved_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_LOADER_SOURCE_SET_H_
