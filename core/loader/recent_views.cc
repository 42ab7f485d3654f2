#include "core/loader/recent_views.h"

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "core/remote/s3/s3_client.h"

namespace loadstone {
namespace {

constexpr absl::Duration kRecentFor = absl::Seconds(2);
constexpr size_t kMostRecentViews = 32;

std::string ViewOfModel(absl::string_view model, const v1::View& view) {
  return absl::StrCat(CanonicalDigest(view), model);
}

}  // namespace

void RecentViews::Add(const Caller& caller, absl::string_view model,
                      const v1::View& view, const Loaded<ResolvedView>& loaded,
                      absl::Time checked) {
  // A view may draw on further models, from anywhere.
  const auto is_in_bucket = [](const auto& file) {
    return absl::StartsWith(file.first.source, kS3Scheme);
  };
  if (!absl::StartsWith(model, kS3Scheme) ||
      !absl::c_all_of(loaded.files, is_in_bucket)) {
    return;
  }
  Recent added = {caller,       ViewOfModel(model, view), loaded,
                  loaded.value, loaded.charged_bytes,     checked};
  const absl::MutexLock lock(&mutex_);
  std::erase_if(recent_, [&](const Recent& each) {
    return checked - each.checked > kRecentFor ||
           (each.request == added.request && each.caller == caller);
  });
  recent_.push_front(std::move(added));
  if (recent_.size() > kMostRecentViews) recent_.pop_back();
}

std::optional<Loaded<ResolvedView>> RecentViews::Find(
    const Caller& caller, absl::string_view model, const v1::View& view,
    absl::string_view fingerprint) {
  if (!absl::StartsWith(model, kS3Scheme)) return std::nullopt;
  const std::string request = ViewOfModel(model, view);
  const absl::Time now = absl::Now();
  const absl::MutexLock lock(&mutex_);
  for (const Recent& each : recent_) {
    if (now - each.checked > kRecentFor || each.request != request ||
        each.caller != caller || each.provenance.fingerprint != fingerprint) {
      continue;
    }
    if (std::shared_ptr<const ResolvedView> value = each.value.lock()) {
      return Loaded<ResolvedView>{each.provenance, std::move(value),
                                  each.charged_bytes};
    }
  }
  return std::nullopt;
}

}  // namespace loadstone
