#include "core/store/sweeper.h"

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "core/base/status.h"
#include "core/store/intents.h"
#include "core/store/layout.h"

namespace loadstone {
namespace {

bool IsOlderThan(const StoredObject& object, absl::Duration age) {
  return absl::Now() - object.modified >= age;
}

}  // namespace

absl::StatusOr<Sweeper::Objects> Sweeper::ListFolder(const std::string& folder,
                                                     const Context& context) {
  Objects objects;
  const auto collect = [&](const StoredObject& object) {
    if (layout::IsDigest(object.name)) objects.emplace(object.name, object);
    return true;
  };
  RETURN_IF_ERROR(backend_.List(folder, "", collect, context));
  return objects;
}

absl::StatusOr<Sweeper::Objects> Sweeper::ListAndCountBlobs(
    const Context& context) {
  ASSIGN_OR_RETURN(Objects blobs, ListFolder(layout::kBlobs, context));
  Usage::Sizes sizes;
  for (const auto& [digest, blob] : blobs) sizes[digest] = blob.size;
  usage_.Recount(std::move(sizes));
  return blobs;
}

absl::Status Sweeper::Count(const Context& context) {
  const absl::MutexLock lock(&mutex_);
  return ListAndCountBlobs(context).status();
}

absl::Status Sweeper::ExpireRefs(absl::Duration lifetime,
                                 const Context& context) {
  std::unique_ptr<Intent> intent;
  for (const char* folder : {layout::kBundleRefs, layout::kUploadRefs}) {
    ASSIGN_OR_RETURN(const Objects refs, ListFolder(folder, context));
    for (const auto& [digest, listed] : refs) {
      if (!IsOlderThan(listed, lifetime)) continue;
      if (intent == nullptr) {
        ASSIGN_OR_RETURN(intent, Intent::ToSweep(backend_, context));
      }
      if (intent->Spares(digest)) continue;
      // It may have been renewed before the intent was there.
      ASSIGN_OR_RETURN(const auto ref,
                       backend_.Stat(folder + digest, intent->context()));
      if (ref && IsOlderThan(*ref, lifetime)) {
        RETURN_IF_ERROR(backend_.Delete(folder + digest, intent->context()));
      }
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Sweeper::Digests> Sweeper::NamedBlobs(const Context& context) {
  Digests named;
  ASSIGN_OR_RETURN(const Objects uploads,
                   ListFolder(layout::kUploadRefs, context));
  for (const auto& [digest, ref] : uploads) named.insert(digest);
  ASSIGN_OR_RETURN(const Objects bundles,
                   ListFolder(layout::kBundleRefs, context));
  for (const auto& [digest, ref] : bundles) {
    const auto contents = catalog_.ReadListed({true, digest}, context);
    if (HasReason(contents.status(), reason::kModelNotFound)) continue;
    // A damaged bundle might name any blob, so it stops the sweep.
    RETURN_IF_ERROR(contents.status());
    for (const auto& [path, blob] : (*contents)->files) {
      named.insert(blob.digest);
    }
  }
  // Names come last: an upload that is published and then deleted is in one of
  // the two listings only if they are made in this order.
  ASSIGN_OR_RETURN(const Digests kept, kept_(context));
  named.insert(kept.begin(), kept.end());
  return named;
}

absl::Status Sweeper::DeleteUnnamed(absl::Duration grace, const Digests& in_use,
                                    const Context& context) {
  const absl::MutexLock lock(&mutex_);
  ASSIGN_OR_RETURN(const Objects marks, ListFolder(layout::kUnnamed, context));
  ASSIGN_OR_RETURN(const Objects blobs, ListAndCountBlobs(context));
  ASSIGN_OR_RETURN(Digests wanted, NamedBlobs(context));
  wanted.insert(in_use.begin(), in_use.end());
  for (const auto& [digest, mark] : marks) {
    if (wanted.contains(digest) || !blobs.contains(digest)) {
      RETURN_IF_ERROR(backend_.Delete(layout::kUnnamed + digest, context));
    }
  }
  std::vector<std::string> due;
  for (const auto& [digest, blob] : blobs) {
    if (wanted.contains(digest)) continue;
    const auto mark = marks.find(digest);
    if (grace == absl::ZeroDuration() ||
        (mark != marks.end() && IsOlderThan(mark->second, grace))) {
      due.push_back(digest);
    } else if (mark == marks.end()) {
      RETURN_IF_ERROR(backend_.Touch(layout::kUnnamed + digest, context));
    }
  }
  return due.empty() ? absl::OkStatus() : DeleteIfStillUnnamed(due, context);
}

absl::Status Sweeper::DeleteIfStillUnnamed(
    const std::vector<std::string>& digests, const Context& context) {
  // Take the intent before listing the refs: a writer that this sweep does not
  // see has then finished, and its ref is in the listing.
  ASSIGN_OR_RETURN(const auto intent, Intent::ToSweep(backend_, context));
  ASSIGN_OR_RETURN(const Digests named, NamedBlobs(intent->context()));
  for (const std::string& digest : digests) {
    if (named.contains(digest) || intent->Spares(digest)) continue;
    RETURN_IF_ERROR(
        backend_.Delete(layout::kBlobs + digest, intent->context()));
    usage_.RemoveBlob(digest);
    RETURN_IF_ERROR(
        backend_.Delete(layout::kUnnamed + digest, intent->context()));
  }
  return absl::OkStatus();
}

}  // namespace loadstone
