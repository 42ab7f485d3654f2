#include "core/store/store_format.h"

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/store/intents.h"
#include "core/store/layout.h"

namespace loadstone {

absl::StatusOr<bool> StoreFormat::ReadVersion(const Context& context) {
  ASSIGN_OR_RETURN(const auto text, backend_.Get(layout::kFormatKey, context));
  if (text == layout::kFormat2) {
    is_version_2_ = true;
  } else if (text && text != layout::kFormat1) {
    return Error(reason::kInvalidConfiguration, "the store's format is ",
                 Quote(*text),
                 ", but this server reads versions 1 and 2; run the release "
                 "that wrote it, or give another --store");
  }
  return text.has_value();
}

absl::Status StoreFormat::Open(const Context& context) {
  // Blobs first: a replica that starts beside this one writes FORMAT before
  // any.
  bool has_blobs = false;
  const auto note = [&](const StoredObject&) {
    has_blobs = true;
    return false;
  };
  RETURN_IF_ERROR(backend_.List(layout::kBlobs, "", note, context));
  ASSIGN_OR_RETURN(const bool has_version, ReadVersion(context));
  if (has_version) return absl::OkStatus();
  if (has_blobs) {  // A hub cache looks like this, and a sweep would empty it.
    return Error(reason::kInvalidConfiguration,
                 "the store has 'blobs' but no 'FORMAT', so it belongs to "
                 "something else; give --store a place of its own");
  }
  return backend_.Put(layout::kFormatKey, layout::kFormat1, context);
}

absl::Status StoreFormat::RequireVersion2(const Context& context) {
  if (!is_version_2_) RETURN_IF_ERROR(ReadVersion(context).status());
  if (is_version_2_) return absl::OkStatus();
  if (!may_upgrade_) {
    return Error(reason::kInvalidConfiguration,
                 "published names and limited tokens' uploads need store "
                 "format 2, which older servers cannot open; once no replica "
                 "will be rolled back, the operator can set --store-upgrade");
  }
  RETURN_IF_ERROR(backend_.Put(layout::kFormatKey, layout::kFormat2, context));
  is_version_2_ = true;
  return absl::OkStatus();
}

absl::Status StoreFormat::Refresh(const Context& context) {
  if (!backend_.shared()) return absl::OkStatus();
  RETURN_IF_ERROR(ReadVersion(context).status());
  return HoldOffOldSweeps(context);
}

absl::Status StoreFormat::HoldOffOldSweeps(const Context& context) {
  if (!backend_.shared() || !is_version_2_) return absl::OkStatus();
  return backend_.Touch(
      absl::StrCat(layout::kIntents, Intent::kAgainstVersion1), context);
}

}  // namespace loadstone
