#include <algorithm>
#include <numeric>
#include <string>
#include <utility>

#include "core/base/status.h"
#include "core/base/text.h"
#include "loadstone/tensors.h"

namespace loadstone::client {

Manifest::Manifest(v1::View view, v1::GetManifestResponse contents)
    : view_(std::move(view)),
      contents_(std::move(contents)),
      by_name_(contents_.tensors_size()) {
  std::iota(by_name_.begin(), by_name_.end(), 0);
  std::sort(by_name_.begin(), by_name_.end(), [this](int a, int b) {
    return tensors()[a].name() < tensors()[b].name();
  });
}

absl::StatusOr<const v1::TensorInfo*> Manifest::Find(
    absl::string_view name) const {
  const auto found = std::partition_point(
      by_name_.begin(), by_name_.end(),
      [&](int position) { return tensors()[position].name() < name; });
  if (found != by_name_.end() && tensors()[*found].name() == name) {
    return &tensors()[*found];
  }
  for (const auto& unsupported : contents_.unsupported()) {
    if (unsupported.name() == name) {
      return Error(reason::kTensorUnsupported, "tensor ", Quote(name),
                   " cannot be served: ", unsupported.reason());
    }
  }
  std::string hint = "the manifest lists the names";
  if (!by_name_.empty()) {
    const int nearest = found == by_name_.end() ? by_name_.back() : *found;
    absl::StrAppend(&hint, ", such as ", Quote(tensors()[nearest].name()));
  }
  return Error(reason::kTensorNotFound, Quote(contents_.resolved_model()),
               " has no tensor ", Quote(name), " in this view; ", hint);
}

}  // namespace loadstone::client
