#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/graph/passes/passes.h"

namespace loadstone::graph {
namespace {

using Extents = std::map<std::string, int64_t>;

// Adds the symbols that it meets to `seen`.
void Substitute(Type& type, const Extents& extents,
                std::set<std::string>& seen) {
  if (type.element) {
    Type element = *type.element;
    Substitute(element, extents, seen);
    type.element = std::make_shared<const Type>(std::move(element));
  }
  if (!type.dims) return;
  for (Dim& dim : *type.dims) {
    if (!dim.is_symbol()) continue;
    const auto found = extents.find(*seen.emplace(dim.symbol()).first);
    if (found != extents.end()) dim = Dim(found->second);
  }
}

// ONNX, and its runtimes, take an extent of 0 for an empty axis.
void HandleZeroExtents(Job& job) {
  const bool frees = job.options.free_zero_dimensions();
  std::vector<std::string> empty_inputs;
  for (const ValueId id : job.model.main().inputs) {
    Value& input = job.model.values[id];
    std::optional<Dims>& dims = input.declared_type.dims;
    if (!dims || !absl::c_linear_search(*dims, Dim(0))) continue;
    empty_inputs.push_back(input.original_name);
    for (size_t axis = 0; frees && axis < dims->size(); ++axis) {
      if ((*dims)[axis].number() != 0) continue;
      (*dims)[axis] = Dim::Symbol(absl::StrCat(input.original_name, "_", axis));
    }
  }
  if (frees) {
    for (Value& value : job.model.values) {
      std::optional<Dims>& dims = value.declared_type.dims;
      if (dims) absl::c_replace(*dims, Dim(0), Dim());
    }
  } else if (!empty_inputs.empty()) {
    job.findings.warnings.Add(absl::StrCat(
        "inputs that declare an extent of 0 are taken to be empty: ",
        QuoteSome(empty_inputs),
        "; if 0 stands for any extent, pass --free-zero-dims "
        "(free_zero_dimensions)"));
  }
}

}  // namespace

absl::Status FixDimensions(Job& job, Notes&) {
  HandleZeroExtents(job);
  const Extents extents(job.options.dimensions().begin(),
                        job.options.dimensions().end());
  // A symbol elsewhere follows from the inputs, so it is not the caller's to
  // set.
  std::set<std::string> symbols;
  for (const ValueId id : job.model.main().inputs) {
    Value& input = job.model.values[id];
    Substitute(input.declared_type, extents, symbols);
    input.type = input.declared_type;
  }
  for (const auto& [name, extent] : extents) {
    if (extent < 0) {
      return Error(reason::kInvalidRequest, "dimension ", Quote(name),
                   " cannot be ", extent, "; give zero or more");
    }
    if (symbols.contains(name)) continue;
    const std::vector<std::string> known(symbols.begin(), symbols.end());
    return Error(reason::kInvalidRequest,
                 "the model's inputs have no symbolic dimension ", Quote(name),
                 known.empty() ? ", nor any other; leave it out"
                               : "; choose from " + QuoteSome(known));
  }
  if (extents.empty()) return absl::OkStatus();
  for (Value& value : job.model.values) {
    Substitute(value.declared_type, extents, symbols);
  }
  return absl::OkStatus();
}

}  // namespace loadstone::graph
