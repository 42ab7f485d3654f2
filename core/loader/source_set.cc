#include "core/loader/source_set.h"

#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/sources/published_source.h"

namespace loadstone {
namespace {

// Every call on the view resolves each of them.
constexpr Limit kMaxAdapters{"max-adapters", 32};

absl::Status AboutAdapter(const absl::Status& status, const std::string& name) {
  return Annotate(status, "adapter " + Quote(name));
}

}  // namespace

absl::Status Source::Conceal(const absl::Status& status) const {
  return published && published->concealed
             ? loadstone::Conceal(status, model.resolved_model)
             : status;
}

absl::StatusOr<const Source*> SourceSet::Add(absl::string_view model,
                                             const Context& context) {
  ASSIGN_OR_RETURN(const FollowedModel followed,
                   FollowName(sources_, caller_, model, context));
  return AddFollowed(followed, /*is_adapter=*/false, context);
}

absl::StatusOr<AdapterSources> SourceSet::AddAdapters(const v1::View& view,
                                                      const Context& context) {
  const std::set<std::string> names = AdapterNames(view);
  RETURN_IF_ERROR(
      kMaxAdapters.Check(names.size(), "the view's count of adapters"));
  AdapterSources adapters;
  for (const std::string& name : names) {
    if (!own_adapters_.contains(name)) {
      const auto followed = FollowName(sources_, caller_, name, context);
      RETURN_IF_ERROR(AboutAdapter(followed.status(), name));
      const auto source = AddFollowed(*followed, /*is_adapter=*/true, context);
      RETURN_IF_ERROR(AboutAdapter(source.status(), name));
      own_adapters_[name] = *source;
    }
    adapters[name] = own_adapters_[name];
  }
  return adapters;
}

absl::StatusOr<const Source*> SourceSet::AddFollowed(
    const FollowedModel& followed, bool is_adapter, const Context& context) {
  Source source = {.model = followed.model};
  if (!followed.chain.empty()) {
    auto published = ReadPublished(followed, is_adapter, context);
    RETURN_IF_ERROR(AboutPublishedName(
        followed.concealed
            ? Conceal(published.status(), followed.model.resolved_model)
            : published.status()));
    source.published = *std::move(published);
  }
  // Two models under one root share its folder, and so their open files.
  const ResolvedModel& found = source.model;
  const absl::StatusOr<const Source*> twin = Find({found.folder_id});
  source.folder = twin.ok() ? (*twin)->folder
                            : std::make_shared<const RecordingFolder>(
                                  *found.folder, found.folder_id);
  resolved_.push_back(std::move(source));
  return &resolved_.back();
}

absl::StatusOr<Source::Published> SourceSet::ReadPublished(
    const FollowedModel& followed, bool is_adapter, const Context& context) {
  Source::Published published = {.model = followed.chain.back().model,
                                 .concealed = followed.concealed};
  for (const Publication& publication : followed.chain)
    published.names.push_back(publication.name);
  std::vector<const Publication*> authors;
  ASSIGN_OR_RETURN(published.views,
                   StackPublishedViews(followed.chain, authors));
  published.adapters.resize(authors.size());
  for (size_t i = 0; i < authors.size(); ++i) {
    for (const std::string& name : AdapterNames(published.views[i])) {
      if (is_adapter) {
        return Error(reason::kInvalidRequest, Quote(published.names.front()),
                     " is published with an adapter merged, so it is no "
                     "adapter itself; name the adapter");
      }
      const auto adapter =
          FollowAdapter(sources_, followed, *authors[i], name, context);
      RETURN_IF_ERROR(AboutAdapter(adapter.status(), name));
      const auto source = AddFollowed(*adapter, /*is_adapter=*/true, context);
      RETURN_IF_ERROR(AboutAdapter(source.status(), name));
      published.adapters[i][name] = *source;
    }
  }
  return published;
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
