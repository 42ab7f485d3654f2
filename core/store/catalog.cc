#include "core/store/catalog.h"

#include <algorithm>
#include <iterator>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "core/base/digest.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/store/intents.h"

namespace loadstone {
namespace {

using layout::Name;

constexpr uint64_t kMaxRememberedBytes = 8 * kMiB;

absl::Status NotFound(const Name& name) {
  return Error(reason::kModelNotFound, "model ", name.model(),
               " was not found: it was never stored, or has been deleted or "
               "has expired; upload it again");
}

// Whether the error is that of one ref, and not of the backend or the call.
bool IsAboutRef(const absl::Status& status) {
  return HasReason(status, reason::kModelNotFound) ||
         HasReason(status, reason::kDataCorrupted);
}

absl::StatusOr<std::string> BundlePath(absl::string_view name,
                                       const Context& context) {
  RETURN_IF_ERROR(
      context.limits().name_bytes.Check(name.size(), "a file name's length"));
  ASSIGN_OR_RETURN(std::string path, NormalizePath(name));
  if (path.empty() || absl::StrContains(path, '\n')) {
    return Error(reason::kInvalidPath, "the file name ", Quote(name),
                 " is empty or has a line break; give a name such as "
                 "'model.safetensors'");
  }
  return path;
}

// The bundle that the request asks for, without the sizes of its blobs.
absl::StatusOr<layout::Contents> PlanBundle(
    const std::map<std::string, std::string>& files, const std::string& entry,
    const Context& context) {
  if (files.empty()) {
    return Error(reason::kInvalidRequest,
                 "the bundle has no files; map each file's name to the model "
                 "that its upload returned");
  }
  RETURN_IF_ERROR(context.limits().files.Check(files.size(),
                                               "the bundle's count of files"));
  layout::Contents contents;
  for (const auto& [file, model] : files) {
    ASSIGN_OR_RETURN(const std::string path, BundlePath(file, context));
    const absl::StatusOr<Name> name = Name::Parse(model);
    if (!name.ok() || name->is_bundle) {
      return Error(reason::kInvalidRequest, "the file ", Quote(file),
                   " maps to ", Quote(model),
                   "; give the 'sha256:HEX' that its upload returned");
    }
    if (!contents.files.emplace(path, layout::Blob{name->digest}).second) {
      return Error(reason::kInvalidRequest, "the bundle names the file ",
                   Quote(path), " twice; keep one");
    }
  }
  if (entry.empty()) return contents;
  ASSIGN_OR_RETURN(contents.entry, BundlePath(entry, context));
  if (contents.files.contains(contents.entry)) return contents;
  return Error(reason::kInvalidRequest, "the entry ", Quote(entry),
               " is not one of the bundle's files; name one, or leave it "
               "empty");
}

// Fills in the sizes of `uploads`, which are sorted, with one listing.
absl::Status AddSizes(StoreBackend& backend, std::vector<ListedModel>& uploads,
                      const Context& context) {
  if (uploads.empty()) return absl::OkStatus();
  auto next = uploads.begin();
  std::string before = next->model.substr(next->model.find(':') + 1);
  before.pop_back();
  const auto visit = [&](const StoredObject& blob) {
    const std::string model = Name{false, blob.name}.model();
    for (; next != uploads.end() && next->model <= model; ++next) {
      if (next->model == model) next->size_bytes = blob.size;
    }
    return next != uploads.end();
  };
  return backend.List(layout::kBlobs, before, visit, context);
}

}  // namespace

Catalog::ContentsPtr Catalog::Remembered(const Name& name) {
  const absl::MutexLock lock(&mutex_);
  const auto found = bundles_.find(name.digest);
  return name.is_bundle && found != bundles_.end() ? found->second : nullptr;
}

absl::StatusOr<Catalog::ContentsPtr> Catalog::Fetch(const Name& name,
                                                    const Context& context) {
  ASSIGN_OR_RETURN(const auto text, backend_.Get(name.ref_key(), context));
  if (!text) return NotFound(name);
  ASSIGN_OR_RETURN(layout::Contents decoded, layout::DecodeRef(name, *text));
  auto contents = std::make_shared<const layout::Contents>(std::move(decoded));
  if (name.is_bundle) {
    const absl::MutexLock lock(&mutex_);
    if (bundle_bytes_ > kMaxRememberedBytes) {
      bundles_.clear();
      bundle_bytes_ = 0;
    }
    bundles_[name.digest] = contents;
    bundle_bytes_ += text->size();
  }
  return contents;
}

absl::StatusOr<Catalog::ContentsPtr> Catalog::Read(const Name& name,
                                                   const Context& context) {
  ContentsPtr contents = Remembered(name);
  if (contents == nullptr) return Fetch(name, context);
  ASSIGN_OR_RETURN(const auto ref, backend_.Stat(name.ref_key(), context));
  if (!ref) return NotFound(name);
  return contents;
}

absl::StatusOr<Catalog::ContentsPtr> Catalog::ReadListed(
    const Name& name, const Context& context) {
  if (ContentsPtr contents = Remembered(name)) return contents;
  return Fetch(name, context);
}

absl::StatusOr<std::optional<uint64_t>> Catalog::SizeIfWhole(
    const Name& name, const Context& context) {
  const absl::StatusOr<ContentsPtr> contents = Fetch(name, context);
  if (IsAboutRef(contents.status())) return std::nullopt;
  RETURN_IF_ERROR(contents.status());
  ASSIGN_OR_RETURN(const auto blob,
                   backend_.Stat(layout::kBlobs + name.digest, context));
  if (!blob || blob->size != (*contents)->size()) return std::nullopt;
  return blob->size;
}

absl::StatusOr<std::optional<uint64_t>> Catalog::RenewUpload(
    const std::string& digest, const Context& context) {
  const Name name = {false, digest};
  // Most uploads are new, and need not pay for an intent to learn it.
  ASSIGN_OR_RETURN(const auto ref, backend_.Stat(name.ref_key(), context));
  if (!ref) return std::nullopt;
  ASSIGN_OR_RETURN(const auto intent,
                   Intent::ToWrite(backend_, digest, context));
  ASSIGN_OR_RETURN(const auto size, SizeIfWhole(name, intent->context()));
  if (size) {
    RETURN_IF_ERROR(backend_.Put(name.ref_key(), layout::EncodeUploadRef(*size),
                                 intent->context()));
  }
  return size;
}

absl::Status Catalog::AddUpload(const std::string& digest,
                                const StagedFile& file,
                                const Context& context) {
  ASSIGN_OR_RETURN(const auto intent,
                   Intent::ToWrite(backend_, digest, context));
  // A blob that is there is replaced, which repairs a damaged one. This is
  // not repeated for lack of room: after a failed fsync, a second one may
  // succeed though the bytes are lost.
  RETURN_IF_ERROR(
      backend_.PutFile(layout::kBlobs + digest, file, intent->context()));
  RETURN_IF_ERROR(backend_.Delete(layout::kUnnamed + digest, context));
  return WithRoom(reclaim_, context, [&] {
    return backend_.Put(Name{false, digest}.ref_key(),
                        layout::EncodeUploadRef(file.size), intent->context());
  });
}

absl::StatusOr<std::string> Catalog::AddBundle(
    const std::map<std::string, std::string>& files, const std::string& entry,
    const Context& context) {
  ASSIGN_OR_RETURN(layout::Contents contents,
                   PlanBundle(files, entry, context));
  ASSIGN_OR_RETURN(const auto intent,
                   Intent::ToWrite(backend_, Intent::kEverything, context));
  for (auto& [path, blob] : contents.files) {
    RETURN_IF_ERROR(context.Check());
    const auto upload = Fetch({false, blob.digest}, intent->context());
    RETURN_IF_ERROR(
        Annotate(upload.status(), absl::StrCat("file ", Quote(path))));
    blob.size = (*upload)->size();
  }
  const std::string text = layout::EncodeBundleRef(contents);
  RETURN_IF_ERROR(Limit{"max-bundle-bytes", kMaxSmallObjectBytes}.Check(
      text.size(), "the size of the bundle's list of files"));
  const Name name = {true, Sha256Hex(text)};
  RETURN_IF_ERROR(backend_.Put(name.ref_key(), text, intent->context()));
  return name.model();
}

absl::Status Catalog::CopyRefs(
    const std::vector<Name>& names, const Context& context,
    absl::FunctionRef<absl::Status(std::vector<std::string>, const Context&)>
        keep) {
  const bool is_one_blob = names.size() == 1 && !names[0].is_bundle;
  ASSIGN_OR_RETURN(
      const auto intent,
      Intent::ToWrite(backend_,
                      is_one_blob ? names[0].digest : Intent::kEverything,
                      context));
  std::vector<std::string> texts;
  for (const Name& name : names) {
    ASSIGN_OR_RETURN(auto text,
                     backend_.Get(name.ref_key(), intent->context()));
    if (!text) return NotFound(name);
    RETURN_IF_ERROR(layout::DecodeRef(name, *text).status());
    texts.push_back(*std::move(text));
  }
  return keep(std::move(texts), intent->context());
}

absl::StatusOr<std::vector<std::string>> Catalog::RemoveFilesOf(
    const Name& bundle, const Context& context) {
  ASSIGN_OR_RETURN(const ContentsPtr contents, Read(bundle, context));
  std::vector<std::string> removed;
  for (const auto& [path, blob] : contents->files) {
    RETURN_IF_ERROR(context.Check());
    const Name upload = {false, blob.digest};
    const absl::Status status = Remove(upload, context);
    if (HasReason(status, reason::kModelNotFound)) continue;
    RETURN_IF_ERROR(status);
    removed.push_back(upload.model());
  }
  return removed;
}

absl::Status Catalog::Remove(const Name& name, const Context& context) {
  ASSIGN_OR_RETURN(const auto ref, backend_.Stat(name.ref_key(), context));
  return ref ? backend_.Delete(name.ref_key(), context) : NotFound(name);
}

absl::StatusOr<std::vector<ListedModel>> Catalog::ListRefs(
    bool bundles, const ListQuery& query, const Context& context) {
  const std::string scheme = Name{bundles, ""}.model();
  std::vector<ListedModel> models;
  // Every name that is asked for comes after this one.
  const std::string start =
      std::max(query.after, query.prefix.substr(0, query.prefix.size() - 1));
  const bool starts_within = start.starts_with(scheme);
  if (query.limit == 0 || (start > scheme && !starts_within) ||
      !(scheme.starts_with(query.prefix) || query.prefix.starts_with(scheme))) {
    return models;
  }
  const auto kind =
      bundles ? ListedModel::Kind::kBundle : ListedModel::Kind::kUpload;
  const auto visit = [&](const StoredObject& ref) {
    std::string model = scheme + ref.name;
    if (!model.starts_with(query.prefix)) return model < query.prefix;
    if (layout::IsDigest(ref.name)) models.push_back({std::move(model), kind});
    return models.size() < query.limit;
  };
  RETURN_IF_ERROR(backend_.List(
      Name{bundles, ""}.ref_key(),
      starts_within ? start.substr(scheme.size()) : "", visit, context));
  return models;
}

absl::StatusOr<std::vector<ListedModel>> Catalog::List(const ListQuery& query,
                                                       const Context& context) {
  ASSIGN_OR_RETURN(std::vector<ListedModel> models,
                   ListRefs(/*bundles=*/true, query, context));
  for (ListedModel& bundle : models) {
    ASSIGN_OR_RETURN(const Name name, Name::Parse(bundle.model));
    const absl::StatusOr<ContentsPtr> contents = ReadListed(name, context);
    // A damaged bundle stays in the list, so that it can be found and deleted.
    if (IsAboutRef(contents.status())) continue;
    RETURN_IF_ERROR(contents.status());
    bundle.size_bytes = (*contents)->size();
  }
  const ListQuery rest = {query.prefix, query.after,
                          query.limit - models.size()};
  ASSIGN_OR_RETURN(std::vector<ListedModel> uploads,
                   ListRefs(/*bundles=*/false, rest, context));
  RETURN_IF_ERROR(AddSizes(backend_, uploads, context));
  std::move(uploads.begin(), uploads.end(), std::back_inserter(models));
  return models;
}

}  // namespace loadstone
