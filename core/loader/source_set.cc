#include "core/loader/source_set.h"

#include <memory>
#include <utility>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/sources/published_source.h"

namespace loadstone {

absl::Status Source::Conceal(const absl::Status& status) const {
  return published && published->concealed
             ? loadstone::Conceal(status, model.resolved_model)
             : status;
}

absl::StatusOr<const Source*> SourceSet::Add(absl::string_view model,
                                             const Context& context) {
  ASSIGN_OR_RETURN(FollowedModel followed,
                   FollowName(sources_, caller_, model, context));
  ResolvedModel& found = followed.model;
  // Two models under one root share its folder, and so their open files.
  const absl::StatusOr<const Source*> twin = Find({found.folder_id});
  auto folder = twin.ok() ? (*twin)->folder
                          : std::make_shared<const RecordingFolder>(
                                *found.folder, found.folder_id);
  Source source = {std::move(found), std::move(folder)};
  if (!followed.chain.empty()) {
    auto views = StackPublishedViews(followed.chain);
    source.published = Source::Published{.model = followed.chain.back().model,
                                         .concealed = followed.concealed};
    RETURN_IF_ERROR(AboutPublishedName(source.Conceal(views.status())));
    source.published->views = *std::move(views);
    for (const Publication& publication : followed.chain)
      source.published->names.push_back(publication.name);
  }
  resolved_.push_back(std::move(source));
  return &resolved_.back();
}

absl::StatusOr<FilePtr> SourceSet::Open(const FileKey& key,
                                        const Context& context) const {
  ASSIGN_OR_RETURN(const Source* source, Find(key));
  return source->folder->Open(key.path, context);
}

absl::StatusOr<FilePtr> SourceSet::Reopen(const FileKey& key,
                                          const Context& context) const {
  ASSIGN_OR_RETURN(const Source* source, Find(key));
  return source->model.folder->Open(key.path, context);
}

absl::StatusOr<const Source*> SourceSet::Find(const FileKey& key) const {
  for (const Source& source : resolved_) {
    if (source.model.folder_id == key.source) return &source;
  }
  return Error(reason::kFileMissing, "there is no file ", Quote(key.path));
}

}  // namespace loadstone
