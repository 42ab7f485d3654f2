#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "loadstone/tensors.h"

namespace loadstone::client {

// Made by the first search, since a listing needs none.
struct Manifest::Index {
  std::once_flag made;
  absl::flat_hash_map<absl::string_view, const v1::TensorInfo*> by_name;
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
    by_name.reserve(tensors().size());
    for (const v1::TensorInfo& info : tensors()) {
      by_name.try_emplace(info.name(), &info);
    }
  });
  if (const auto found = by_name.find(name); found != by_name.end()) {
    return found->second;
  }
  for (const auto& unsupported : contents_->unsupported()) {
    if (unsupported.name() == name) {
      return Error(reason::kTensorUnsupported, "tensor ", Quote(name),
                   " cannot be served: ", unsupported.reason());
    }
  }
  std::string hint = "the manifest lists the names";
  if (!tensors().empty()) {
    const auto shared_bytes = [name](const v1::TensorInfo& info) {
      return absl::c_mismatch(name, info.name()).first - name.begin();
    };
    const auto nearest =
        absl::c_max_element(tensors(), [&](const auto& a, const auto& b) {
          return shared_bytes(a) < shared_bytes(b);
        });
    absl::StrAppend(&hint, ", such as ", Quote(nearest->name()));
  }
  return Error(reason::kTensorNotFound, Quote(contents_->resolved_model()),
               " has no tensor ", Quote(name), " in this view; ", hint);
}

}  // namespace loadstone::client
