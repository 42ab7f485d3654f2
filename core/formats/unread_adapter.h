#ifndef LOADSTONE_CORE_FORMATS_UNREAD_ADAPTER_H_
#define LOADSTONE_CORE_FORMATS_UNREAD_ADAPTER_H_

#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "core/base/text.h"

// The warning for a model that has an adapter in its folder. A view that merges
// the adapter takes the warning back.
namespace loadstone {

inline constexpr char kUnreadAdapterRemedy[] =
    " beside it; name the adapter's file to read that";

inline std::string UnreadAdapterWarning(
    absl::string_view model_file, const std::vector<std::string>& adapters) {
  return absl::StrCat(Quote(model_file), " was read without the adapter ",
                      QuoteSome(adapters), kUnreadAdapterRemedy);
}

inline bool IsUnreadAdapterWarning(absl::string_view warning) {
  return absl::EndsWith(warning, kUnreadAdapterRemedy);
}

}  // namespace loadstone

#endif  // LOADSTONE_CORE_FORMATS_UNREAD_ADAPTER_H_
