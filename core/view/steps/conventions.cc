#include "core/view/steps/conventions.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "core/view/segments.h"
#include "core/view/steps/common.h"

namespace loadstone::view {
namespace {

struct Spelling {
  absl::string_view In(v1::Convention convention) const {
    return convention == v1::CONVENTION_BURN ? burn : pytorch;
  }

  v1::ModuleKind kind;
  absl::string_view pytorch;
  absl::string_view burn;
};

constexpr Spelling kSpellings[] = {{v1::MODULE_KIND_NORM, "weight", "gamma"},
                                   {v1::MODULE_KIND_NORM, "bias", "beta"},
                                   {v1::MODULE_KIND_PRELU, "weight", "alpha"}};

}  // namespace

absl::Status CheckConventions(v1::Convention stored_as,
                              v1::Convention wanted_as) {
  for (const v1::Convention convention : {stored_as, wanted_as}) {
    if (convention == v1::CONVENTION_UNSPECIFIED ||
        !v1::Convention_IsValid(convention)) {
      return InvalidStep("`stored_as` is ", stored_as, " and `wanted_as` is ",
                         wanted_as,
                         "; set each to CONVENTION_PYTORCH or CONVENTION_BURN");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckModuleKind(v1::ModuleKind kind) {
  if (v1::ModuleKind_IsValid(kind)) return absl::OkStatus();
  return InvalidStep("`kind` is ", kind,
                     ", which this server does not know; set one such as "
                     "MODULE_KIND_LINEAR");
}

std::string Respell(absl::string_view name, v1::ModuleKind kind,
                    v1::Convention from, v1::Convention to) {
  const absl::string_view parameter = LastSegment(name);
  for (const Spelling& spelling : kSpellings) {
    if (spelling.kind == kind && spelling.In(from) == parameter) {
      name.remove_suffix(parameter.size());
      return absl::StrCat(name, spelling.In(to));
    }
  }
  return std::string(name);
}

absl::Status AdaptLayout(Entry& entry, v1::ModuleKind kind, v1::Convention from,
                         v1::Convention to, Workspace& workspace) {
  if (from == to || kind != v1::MODULE_KIND_LINEAR ||
      LastSegment(entry.name) != "weight" || !entry.tensor.has_value()) {
    return absl::OkStatus();
  }
  if (entry.tensor->rank() != 2) {
    workspace.Warn(absl::StrCat(
        entry.Describe(),
        " was not transposed, as a Linear weight has two axes; check its "
        "module's kind, or use a Permute step"));
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(CheckRearrangeable(entry));
  return workspace.Transform(entry, Transposed(*entry.tensor));
}

}  // namespace loadstone::view
