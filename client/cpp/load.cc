#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "client/cpp/errors.h"
#include "client/cpp/mapping.h"
#include "client/cpp/progress.h"
#include "client/cpp/read.h"
#include "client/cpp/shared_route.h"
#include "core/base/status.h"
#include "loadstone/client.h"

namespace loadstone::client {
namespace {

constexpr uint64_t kAlignment = 64;
// More than any process can map, yet small enough that sums cannot overflow.
constexpr uint64_t kImpossibleBytes = uint64_t{1} << 60;

absl::string_view OriginalName(const v1::TensorInfo& info) {
  return info.alias_of().empty() ? info.name() : info.alias_of();
}

absl::StatusOr<std::vector<const v1::TensorInfo*>> Choose(
    const Manifest& manifest, absl::Span<const std::string> names) {
  std::vector<const v1::TensorInfo*> chosen;
  for (const std::string& name : names) {
    ASSIGN_OR_RETURN(chosen.emplace_back(), manifest.Find(name));
  }
  if (names.empty()) {
    for (const v1::TensorInfo& info : manifest.tensors()) {
      chosen.push_back(&info);
    }
  }
  return chosen;
}

absl::StatusOr<LoadedModel> LoadStreamed(const Client& client,
                                         const Manifest& manifest,
                                         absl::Span<const std::string> names,
                                         const CallOptions& call) {
  ASSIGN_OR_RETURN(const auto chosen, Choose(manifest, names));
  // Tied tensors have one place, under their original's name.
  struct Place {
    uint64_t offset;
    uint64_t size;
    bool claimed = false;
  };
  absl::flat_hash_map<absl::string_view, Place> places;
  uint64_t total = 0;
  for (const v1::TensorInfo* info : chosen) {
    const uint64_t size = info->size_bytes();
    const auto [place, added] =
        places.try_emplace(OriginalName(*info), Place{total, size});
    if (place->second.size != size || size > kImpossibleBytes ||
        total > kImpossibleBytes) {
      return BadAnswer("the manifest's sizes are impossible");
    }
    if (added) total += (size + kAlignment - 1) / kAlignment * kAlignment;
  }

  ASSIGN_OR_RETURN(const std::shared_ptr<char> memory, MapMemory(total));
  LoadedModel model{.memory = memory};
  model.tensors.reserve(chosen.size());
  std::vector<Destination> destinations;
  for (const v1::TensorInfo* info : chosen) {
    Place& place = places.at(OriginalName(*info));
    const absl::Span<char> data(memory.get() + place.offset, place.size);
    model.tensors.push_back({*info, data});
    if (!std::exchange(place.claimed, true)) {
      destinations.push_back({info->name(), data});
    }
  }
  RETURN_IF_ERROR(client.Read(manifest, destinations, call, &model.transport));
  return model;
}

}  // namespace

absl::StatusOr<LoadedModel> Client::Load(absl::string_view model,
                                         const v1::View& view,
                                         const LoadOptions& options,
                                         const CallOptions& call) const {
  const bool whole = options.names.empty();
  if (!whole && options.route == Route::kSharedMemory) {
    return Error(reason::kInvalidRequest,
                 "shared memory holds a whole view; choose tensors with a "
                 "Select step in place of names");
  }
  ASSIGN_OR_RETURN(const Manifest manifest, GetManifest(model, view, call));
  RETURN_IF_ERROR(CheckReadable(*cluster_, manifest, whole, call));
  const v1::GetManifestResponse& contents = manifest.contents();

  absl::StatusOr<LoadedModel> loaded;
  std::string fallback_reason;
  if (whole && options.route != Route::kStream) {
    loaded = LoadShared(*cluster_, manifest, call);
    if (loaded.ok()) {
      ReportProgress(call, contents.total_bytes(), contents.total_bytes());
    } else if (options.route == Route::kSharedMemory) {
      return loaded;
    }
    fallback_reason = std::string(loaded.status().message());
  }
  if (!loaded.ok()) {
    ASSIGN_OR_RETURN(loaded,
                     LoadStreamed(*this, manifest, options.names, call));
  }
  loaded->fingerprint = contents.fingerprint();
  loaded->warnings.assign(contents.warnings().begin(),
                          contents.warnings().end());
  loaded->fallback_reason = std::move(fallback_reason);
  return loaded;
}

}  // namespace loadstone::client
