#include "core/formats/common/checks.h"

#include <string>

#include "absl/container/flat_hash_set.h"
#include "core/base/text.h"

namespace loadstone {

absl::Status InTensor(const absl::Status& status, absl::string_view name) {
  if (status.ok()) return status;
  return Annotate(status, absl::StrCat("tensor ", Quote(name)));
}

absl::Status TensorTally::Add(absl::string_view name) {
  const Limits& limits = context_.limits();
  name_bytes_ += name.size();
  RETURN_IF_ERROR(limits.tensors.Check(++count_, "the count of tensors"));
  RETURN_IF_ERROR(InTensor(
      limits.name_bytes.Check(name.size(), "the name's length"), name));
  RETURN_IF_ERROR(limits.header_bytes.Check(
      name_bytes_, "the size of the tensors' names together"));
  return count_ % 1024 == 0 ? context_.Check() : absl::OkStatus();
}

const std::string* FindRepeatedName(absl::Span<const NamedTensor> tensors) {
  absl::flat_hash_set<absl::string_view> seen(tensors.size());
  for (const NamedTensor& named : tensors) {
    if (!seen.insert(named.name).second) return &named.name;
  }
  return nullptr;
}

absl::Status CheckExportable(absl::Span<const NamedTensor> tensors) {
  for (const NamedTensor& named : tensors) {
    if (named.tensor.has_value()) continue;
    return Error(reason::kTensorUnsupported, "tensor ", Quote(named.name),
                 " cannot be exported: ", named.unsupported_reason,
                 "; leave it out with a Select step");
  }
  return absl::OkStatus();
}

}  // namespace loadstone
