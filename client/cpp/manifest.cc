#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "loadstone/tensors.h"

namespace loadstone::client {

// Built by the first Find(), since merely listing the tensors needs no index.
struct Manifest::Index {
  std::once_flag made;
  // In byte order.
  std::vector<const v1::TensorInfo*> by_name;
};

Manifest::Manifest(std::shared_ptr<const v1::GetManifestResponse> contents)
    : contents_(std::move(contents)), index_(std::make_shared<Index>()) {}

Manifest::Manifest(v1::View view, v1::GetManifestResponse contents)
    : Manifest(std::make_shared<v1::GetManifestResponse>(std::move(contents))) {
  view_ = std::move(view);
}

absl::StatusOr<const v1::TensorInfo*> Manifest::Find(
    absl::string_view name) const {
  auto& by_name = index_->by_name;
  std::call_once(index_->made, [&] {
    by_name.assign(tensors().pointer_begin(), tensors().pointer_end());
    absl::c_stable_sort(by_name, [](const auto* a, const auto* b) {
      return a->name() < b->name();
    });
  });
  const auto found = absl::c_partition_point(
      by_name, [name](const auto* info) { return info->name() < name; });
  if (found != by_name.end() && (*found)->name() == name) return *found;
  for (const auto& unsupported : contents_->unsupported()) {
    if (unsupported.name() == name) {
      return Error(reason::kTensorUnsupported, "tensor ", Quote(name),
                   " cannot be served: ", unsupported.reason());
    }
  }
  std::string hint = "the manifest lists the names";
  if (!by_name.empty()) {
    const auto* nearest = found == by_name.end() ? by_name.back() : *found;
    absl::StrAppend(&hint, ", such as ", Quote(nearest->name()));
  }
  return Error(reason::kTensorNotFound, Quote(contents_->resolved_model()),
               " has no tensor ", Quote(name), " in this view; ", hint);
}

}  // namespace loadstone::client
