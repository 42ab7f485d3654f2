#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/graph/infer/propagate.h"
#include "core/graph/ir/walk.h"
#include "core/graph/passes/passes.h"
#include "core/tensor/fill.h"

namespace loadstone::graph {
namespace {

uint64_t ConstantBytesInMemory(const Model& model) {
  uint64_t bytes = 0;
  for (const Value& value : model.values) {
    if (!value.constant || value.constant->is_strings()) continue;
    bytes += Borrow(value.constant->tensor()).value_or("").size();
  }
  return bytes;
}

}  // namespace

absl::Status FoldConstants(Job& job, Notes& changes) {
  const uint64_t before = ConstantBytesInMemory(job.model);
  RETURN_IF_ERROR(Propagate(job.model, &changes, job.inference, job.context));
  job.result.data_bytes += ConstantBytesInMemory(job.model) - before;
  return absl::OkStatus();
}

absl::Status InferTypes(Job& job, Notes& changes) {
  if (absl::c_linear_search(job.options.disabled_passes(), kFoldConstants)) {
    RETURN_IF_ERROR(Propagate(job.model, nullptr, job.inference, job.context));
  }
  job.findings.errors.Append(job.inference.errors);
  job.findings.warnings.Append(job.inference.warnings);
  ForEachNode(job.model, [&](const Node& node) {
    for (const ValueId id : node.outputs) {
      if (id == kAbsent) continue;
      const Value& value = job.model.values[id];
      if (value.shown_type() == value.declared_type) continue;
      changes.AddLazily([&] {
        return absl::StrCat(Describe(job.model, node), " gives ",
                            TypeText(value.shown_type()));
      });
    }
  });
  return absl::OkStatus();
}

absl::Status KeepDeclaredTypes(Job& job, Notes&) {
  job.model.has_inferred_types = false;
  for (Value& value : job.model.values) {
    if (value.constant) continue;
    value.annotated_type = value.type = value.declared_type;
    value.type.dims.reset();
  }
  for (const ValueId id : job.result.declared_inputs) {
    job.model.values[id].type = job.model.values[id].declared_type;
  }
  return absl::OkStatus();
}

}  // namespace loadstone::graph
