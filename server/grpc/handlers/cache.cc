// The calls that fill, list and empty the disk cache.

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "core/base/status.h"
#include "core/sources/cached_models.h"
#include "core/tensor/prefetch.h"
#include "server/grpc/handlers/handlers.h"
#include "server/grpc/paging.h"

namespace loadstone::handlers {
namespace {

// All tenants share the cache, and it shows the names of their models.
absl::Status CheckUnlimited(const Caller& caller) {
  if (!caller.prefixes.limited()) return absl::OkStatus();
  return Error(reason::kLimitedToken,
               "all callers share the disk cache, so this call needs a "
               "read-write token that is not limited to some models");
}

absl::StatusOr<CachedModels*> CacheFor(const Backend& backend,
                                       const Caller& caller) {
  RETURN_IF_ERROR(CheckUnlimited(caller));
  CachedModels* const cached = backend.sources.cached_models();
  if (cached != nullptr) return cached;
  return Error(reason::kModelNotFound,
               "this server reads no remote models, and so has no disk cache; "
               "start it with --allow");
}

void FillCachedModel(const CachedModel& model, v1::CachedModel& message) {
  message.set_model(model.model);
  message.set_version(model.version);
  message.set_cached_bytes(model.cached_bytes);
  message.set_total_bytes(model.total_bytes);
  message.set_file_count(model.file_count);
  message.set_last_use_time_unix_seconds(absl::ToUnixSeconds(model.last_use));
  message.set_pinned(model.pinned);
}

// Prefetches `tensors`, and writes `progress` now and then. It is left complete
// and unsent.
template <typename Response>
absl::Status PrefetchWithProgress(absl::Span<const NamedTensor> tensors,
                                  Response& progress, Call& call) {
  // For the plan of what to read ahead.
  constexpr uint64_t kBytesPerTensor = 48;
  RETURN_IF_ERROR(call.scope().Reserve(kBytesPerTensor * tensors.size()));
  absl::Time next_report = absl::InfinitePast();
  const auto report = [&](uint64_t done_bytes) {
    if (absl::Now() < next_report) return absl::OkStatus();
    next_report = absl::Now() + absl::Milliseconds(100);
    progress.set_done_bytes(done_bytes);
    return call.Write(progress);
  };
  RETURN_IF_ERROR(Prefetch(tensors, report, call.context()));
  progress.set_done_bytes(progress.total_bytes());
  return absl::OkStatus();
}

// The files of the model as a folder, which has its config and tokenizer too,
// or of its tensors alone if it cannot be served as one.
absl::StatusOr<Provenance> FilesToPin(ModelLoader& loader,
                                      const v1::PinModelRequest& request,
                                      Call& call) {
  auto folder = loader.LoadFolder(call.caller(), request.model(),
                                  request.view(), 0, call.context());
  if (folder.ok()) return Provenance(*std::move(folder));
  if (absl::IsUnavailable(folder.status())) return folder.status();
  ASSIGN_OR_RETURN(auto view, loader.LoadView(call.caller(), request.model(),
                                              request.view(), call.context()));
  return Provenance(std::move(view));
}

}  // namespace

absl::Status PrefetchModel(const Backend& backend,
                           const v1::PrefetchModelRequest& request,
                           Call& call) {
  ASSIGN_OR_RETURN(const auto loaded,
                   backend.loader.LoadView(call.caller(), request.model(),
                                           request.view(), call.context()));
  v1::PrefetchModelResponse progress;
  progress.set_total_bytes(loaded.value->total_bytes());
  progress.set_fingerprint(loaded.fingerprint);
  progress.set_resolved_model(loaded.resolved_model);
  RETURN_IF_ERROR(
      PrefetchWithProgress(loaded.value->tensors(), progress, call));
  return call.Write(progress);
}

absl::Status ListCachedModels(const Backend& backend,
                              const v1::ListCachedModelsRequest& request,
                              Call& call) {
  RETURN_IF_ERROR(CheckUnlimited(call.caller()));
  RETURN_IF_ERROR(CheckPageSize(request.page_size()));
  const size_t most =
      request.page_size() == 0 ? 1000 : std::min(request.page_size(), 10'000);
  std::pair<std::string, std::string> after;
  if (!request.page_token().empty()) {
    ASSIGN_OR_RETURN(const std::string last,
                     DecodePageToken(request.page_token()));
    after = absl::StrSplit(last, absl::MaxSplits('\0', 1));
  }
  v1::ListCachedModelsResponse response;
  CachedModels* const cached = backend.sources.cached_models();
  if (cached == nullptr) return call.Write(response);
  response.set_capacity_bytes(cached->disk()->capacity());
  response.set_used_bytes(cached->disk()->size());
  response.set_pinned_bytes(cached->disk()->pinned_bytes());
  uint64_t bytes = 0;
  std::string last;
  for (const CachedModel& model :
       cached->List(request.prefix(), after, most + 1)) {
    bytes += model.model.size() + model.version.size() + 64;
    if (response.models_size() == most || bytes > Page::kMaxBytes) {
      response.set_next_page_token(EncodePageToken(last));
      break;
    }
    FillCachedModel(model, *response.add_models());
    last = model.model + '\0' + model.version;
  }
  return call.Write(response);
}

absl::Status EvictCachedModel(const Backend& backend,
                              const v1::EvictCachedModelRequest& request,
                              Call& call) {
  ASSIGN_OR_RETURN(CachedModels* const cached,
                   CacheFor(backend, call.caller()));
  ASSIGN_OR_RETURN(const CachedModels::Evicted evicted,
                   cached->Evict(request.model(), request.version()));
  // Otherwise the next prefetch would not fetch the headers again.
  for (const std::string& source : evicted.sources)
    backend.loader.cache().EvictSource(source);
  v1::EvictCachedModelResponse response;
  response.set_freed_bytes(evicted.freed_bytes);
  return call.Write(response);
}

absl::Status PinModel(const Backend& backend,
                      const v1::PinModelRequest& request, Call& call) {
  ASSIGN_OR_RETURN(CachedModels* const cached,
                   CacheFor(backend, call.caller()));
  ASSIGN_OR_RETURN(const Provenance loaded,
                   FilesToPin(backend.loader, request, call));
  v1::PinModelResponse progress;
  absl::flat_hash_set<std::string> identities;
  std::vector<NamedTensor> contents;
  for (const auto& [key, file] : loaded.files) {
    if (!file->is_remote()) continue;
    identities.insert(file->identity());
    ASSIGN_OR_RETURN(LazyTensor content,
                     LazyTensor::Stored(file, 0, DATA_TYPE_U8,
                                        {static_cast<int64_t>(file->size())}));
    contents.push_back({file->name(), std::move(content)});
    progress.set_total_bytes(progress.total_bytes() + file->size());
  }
  // The pin comes first, so that no block is evicted while the rest arrive.
  RETURN_IF_ERROR(cached->Pin(loaded.resolved_model, identities));
  RETURN_IF_ERROR(PrefetchWithProgress(contents, progress, call));
  ASSIGN_OR_RETURN(const std::vector<CachedModel> models,
                   cached->ConfirmPins(identities));
  for (const CachedModel& model : models)
    FillCachedModel(model, *progress.add_models());
  return call.Write(progress);
}

absl::Status UnpinModel(const Backend& backend,
                        const v1::UnpinModelRequest& request, Call& call) {
  ASSIGN_OR_RETURN(CachedModels* const cached,
                   CacheFor(backend, call.caller()));
  RETURN_IF_ERROR(cached->Unpin(request.model(), request.version()));
  return call.Write(v1::UnpinModelResponse());
}

}  // namespace loadstone::handlers
