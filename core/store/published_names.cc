#include "core/store/published_names.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/remote/http/time_limit.h"
#include "core/store/layout.h"

namespace loadstone {
namespace {

// For a question whose answer a call can do without.
constexpr absl::Duration kBriefWait = absl::Seconds(1);
constexpr absl::Duration kAnswerLifetime = absl::Seconds(10);
// Dates count in seconds and by another clock, so two recent versions of a
// record may have the same one. A version this old has its date to itself.
constexpr absl::Duration kSettledAge = absl::Hours(1);

// No repo id holds "--" or has a dash beside its slash.
std::string RecordKey(const std::string& name) {
  return layout::kPublished + absl::StrReplaceAll(name, {{"/", "--"}});
}

}  // namespace

absl::Status NotPublished(const std::string& name, NameState state) {
  return Error(
      reason::kModelNotFound, "the name ", Quote(name),
      state == NameState::kRemoved ? " was removed" : " is not published",
      "; ListModels shows those that are there");
}

void PublishedNames::NoteAnswer(const std::string& name, bool published) {
  const absl::MutexLock lock(&mutex_);
  answers_[name] = {published, absl::Now()};
}

absl::StatusOr<PublishedNames::Found> PublishedNames::Fetch(
    const std::string& name, const Context& context) {
  ASSIGN_OR_RETURN(const auto text, backend_.Get(RecordKey(name), context));
  if (!text) return Found();
  NoteAnswer(name, !text->empty());
  if (text->empty()) return Found{NameState::kRemoved};
  ASSIGN_OR_RETURN(Publication publication, DecodePublication(name, *text));
  return Found{NameState::kPublished, std::move(publication)};
}

absl::StatusOr<PublishedNames::Found> PublishedNames::Find(
    const std::string& name, const Context& context) {
  if (format_.MayBeVersion2()) return Fetch(name, context);
  // Ask all the same: another replica may have just upgraded the store.
  absl::StatusOr<Found> found = Fetch(name, EndingAfter(kBriefWait, context));
  if (!absl::IsUnavailable(found.status())) return found;
  const absl::MutexLock lock(&mutex_);
  return answers_.contains(name) ? found : Found();
}

bool PublishedNames::IsPublishedAsFarAsKnown(const std::string& name,
                                             const Context& context) {
  Answer last;
  if (backend_.shared()) {
    const absl::MutexLock lock(&mutex_);
    if (!format_.MayBeVersion2() && !answers_.contains(name)) return false;
    last = answers_[name];
    if (!last.published && absl::Now() - last.asked < kAnswerLifetime)
      return false;
    // Other calls need not wait for the same answer.
    answers_[name].asked = absl::Now();
  }
  const auto record =
      backend_.Stat(RecordKey(name), EndingAfter(kBriefWait, context));
  if (!record.ok()) return last.published;
  const bool published = record->has_value() && (*record)->size > 0;
  if (backend_.shared()) NoteAnswer(name, published);
  return published;
}

absl::Status PublishedNames::Write(const Publication& publication,
                                   const Context& context) {
  const std::string text = EncodePublication(publication);
  RETURN_IF_ERROR(Limit{"max-bundle-bytes", kMaxSmallObjectBytes}.Check(
      text.size(), "the size of the published name's record"));
  RETURN_IF_ERROR(backend_.Put(RecordKey(publication.name), text, context));
  NoteAnswer(publication.name, true);
  return absl::OkStatus();
}

absl::Status PublishedNames::Remove(const std::string& name,
                                    const Context& context) {
  // Not Fetch(), so that a damaged record can be removed.
  ASSIGN_OR_RETURN(const auto record, backend_.Stat(RecordKey(name), context));
  if (!record) return NotPublished(name, NameState::kUnknown);
  if (record->size == 0) return NotPublished(name, NameState::kRemoved);
  RETURN_IF_ERROR(backend_.Put(RecordKey(name), "", context));
  NoteAnswer(name, false);
  return absl::OkStatus();
}

absl::StatusOr<std::map<std::string, absl::Time>> PublishedNames::ListRecords(
    const Context& context) {
  std::map<std::string, absl::Time> records;
  const auto collect = [&](const StoredObject& record) {
    const std::string name = absl::StrReplaceAll(record.name, {{"--", "/"}});
    if (!IsPublishableName(name)) return true;
    NoteAnswer(name, record.size > 0);
    if (record.size > 0) records[name] = record.modified;
    return true;
  };
  RETURN_IF_ERROR(backend_.List(layout::kPublished, "", collect, context));
  return records;
}

absl::StatusOr<PublishedNames::Summary> PublishedNames::Summarize(
    const std::string& name, absl::Time modified, const Context& context) {
  {
    const absl::MutexLock lock(&mutex_);
    const auto known = summaries_.find(name);
    if (known != summaries_.end() && known->second.modified == modified)
      return known->second;
  }
  ASSIGN_OR_RETURN(const Found found, Fetch(name, context));
  const Publication& publication = found.publication;
  Summary summary = {modified, publication.size_bytes,
                     publication.publisher.owner()};
  std::map<std::string, std::string> refs = publication.adapter_refs;
  if (!publication.ref.empty()) refs[publication.model] = publication.ref;
  for (const auto& [model, ref] : refs) {
    ASSIGN_OR_RETURN(const auto kept, layout::Name::ParseWithPath(model));
    ASSIGN_OR_RETURN(const auto contents, layout::DecodeRef(kept, ref));
    for (const auto& [path, blob] : contents.files)
      summary.blobs.push_back(blob.digest);
  }
  if (absl::Now() - modified > kSettledAge) {
    const absl::MutexLock lock(&mutex_);
    summaries_[name] = summary;
  }
  return summary;
}

absl::StatusOr<std::vector<ListedModel>> PublishedNames::List(
    const Prefixes& prefixes, const ListQuery& query, const Context& context) {
  ASSIGN_OR_RETURN(const auto records, ListRecords(context));
  std::vector<ListedModel> models;
  for (const auto& [name, modified] : records) {
    if (models.size() == query.limit) break;
    if (!query.Admits(name) || !prefixes.Covers(name)) continue;
    const absl::StatusOr<Summary> summary = Summarize(name, modified, context);
    // A damaged record stays in the list, so that it can be found and removed.
    if (!HasReason(summary.status(), reason::kDataCorrupted))
      RETURN_IF_ERROR(summary.status());
    models.push_back({name, ListedModel::Kind::kPublished,
                      summary.ok() ? summary->size_bytes : 0});
  }
  return models;
}

absl::StatusOr<absl::flat_hash_set<std::string>> PublishedNames::KeptBlobs(
    const std::string& owner, const Context& context) {
  ASSIGN_OR_RETURN(const auto records, ListRecords(context));
  absl::flat_hash_set<std::string> digests;
  for (const auto& [name, modified] : records) {
    ASSIGN_OR_RETURN(const Summary summary, Summarize(name, modified, context));
    if (summary.owner == owner)
      digests.insert(summary.blobs.begin(), summary.blobs.end());
  }
  return digests;
}

}  // namespace loadstone
