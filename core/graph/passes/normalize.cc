#include "core/graph/passes/normalize.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_join.h"
#include "core/base/heap_meter.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/graph/ir/weights.h"
#include "core/graph/passes/passes.h"

namespace loadstone::graph {
namespace {

// One step of the pipeline.
struct Step {
  // The pass that it belongs to. Empty if it cannot be switched off.
  absl::string_view pass;
  absl::Status (*run)(Job&, Notes&);
  // What must be done all the same when the pass is off.
  absl::Status (*otherwise)(Job&, Notes&) = nullptr;
};

absl::Status StopIfInvalid(Job& job, Notes&) { return job.findings.ToStatus(); }

constexpr absl::string_view kSimplifyShapes = "simplify_shapes";
constexpr absl::string_view kFuseNorms = "fuse_norms";
constexpr absl::string_view kFuseActivations = "fuse_activations";
constexpr absl::string_view kMergeEqualNodes = "merge_equal_nodes";

constexpr Step kSteps[] = {
    {"sort", SortNodes, CheckOrder},
    {"inline_functions", InlineFunctions},
    {"", CheckNodes},
    {"", StopIfInvalid},
    {"", FixDimensions},
    {"lift_constants", LiftConstants},
    {kLowerOperators, LowerWithoutTypes},
    {"upgrade_opset", UpgradeOpset},
    {"remove_identities", RemoveIdentities},
    {"remove_dead_nodes", RemoveDeadNodes},
    {"remove_unused_inputs", RemoveUnusedInputs},
    {kLowerOperators, LowerWithTypes},
    {kFoldConstants, FoldConstants},
    {"infer_types", InferTypes, KeepDeclaredTypes},
    {"", StopIfInvalid},
    {kSimplifyShapes, SimplifyShapes},
    {kFuseNorms, FuseNorms},
    {kFuseActivations, FuseActivations},
    {kMergeEqualNodes, MergeEqualNodes},
    {"specialize_ranks", SpecializeRanks},
    {"fuse_linear", FuseLinear},
    {"remove_dead_nodes", RemoveDeadNodes},
    {"assign_identifiers", AssignIdentifiers, KeepOriginalNames},
    {"", FindCaptures},
    {"", CheckWrittenSize},
};

// These run, and are reported, only if the options enable them.
constexpr absl::string_view kOptionalPasses[] = {
    kLowerOperators, kSimplifyShapes, kFuseNorms, kFuseActivations,
    kMergeEqualNodes};

void EnablePass(absl::string_view pass, v1::GraphOptions& options) {
  if (!absl::c_linear_search(options.enabled_passes(), pass)) {
    options.add_enabled_passes(std::string(pass));
  }
}

PassReport* FindReport(std::vector<PassReport>& reports,
                       absl::string_view name) {
  const auto found = absl::c_find_if(
      reports, [&](const PassReport& report) { return report.name == name; });
  return found == reports.end() ? nullptr : &*found;
}

absl::StatusOr<std::vector<PassReport>> PlanPasses(
    const v1::GraphOptions& options) {
  std::vector<absl::string_view> names;
  for (const Step& step : kSteps) {
    if (step.pass.empty() || absl::c_linear_search(names, step.pass)) continue;
    names.push_back(step.pass);
  }
  for (const auto* given :
       {&options.disabled_passes(), &options.enabled_passes()}) {
    for (const std::string& name : *given) {
      if (absl::c_linear_search(names, name)) continue;
      return Error(reason::kInvalidRequest, "there is no pass ", Quote(name),
                   "; choose from ", absl::StrJoin(names, ", "));
    }
  }
  std::vector<PassReport> reports;
  for (const absl::string_view name : names) {
    if (absl::c_linear_search(kOptionalPasses, name) &&
        !absl::c_linear_search(options.enabled_passes(), name)) {
      continue;
    }
    reports.push_back(
        {std::string(name),
         !absl::c_linear_search(options.disabled_passes(), name)});
  }
  return reports;
}

}  // namespace

absl::StatusOr<NormalizedModel> Normalize(SourceModel source,
                                          const v1::GraphOptions& options,
                                          const Context& context) {
  NormalizedModel result{.model = std::move(source.model),
                         .data_bytes = source.structure_bytes};
  ASSIGN_OR_RETURN(result.passes, PlanPasses(options));
  result.declared_inputs = result.model.main().inputs;
  Job job{result.model, source.findings, result, options, context};
  // A step starts by making its tables, which have a row for each value.
  constexpr uint64_t kTableBytesPerValue = 256;
  for (const Step& step : kSteps) {
    RETURN_IF_ERROR(ExpectMemory(
        result.model.values.size() * kTableBytesPerValue, context));
    PassReport* report = FindReport(result.passes, step.pass);
    Notes unreported;
    if (report ? report->enabled : step.pass.empty()) {
      RETURN_IF_ERROR(step.run(job, report ? report->changes : unreported));
    } else if (step.otherwise != nullptr) {
      RETURN_IF_ERROR(step.otherwise(job, unreported));
    }
  }
  result.warnings = source.findings.warnings.Lines();
  return result;
}

v1::GraphOptions ForCodeGeneration(v1::GraphOptions options) {
  EnablePass(kLowerOperators, options);
  return options;
}

v1::GraphOptions ForReadableCode(v1::GraphOptions options) {
  for (const absl::string_view pass : kOptionalPasses)
    EnablePass(pass, options);
  return options;
}

Checkpoint GraphWeights(const NormalizedModel& normalized) {
  return ToCheckpoint(normalized.model, ListConstants(normalized.model));
}

uint64_t ApproximateBytes(const NormalizedModel& normalized) {
  uint64_t bytes = normalized.data_bytes;
  for (const Value& value : normalized.model.values) {
    bytes += sizeof(Value) + value.name.size() + value.original_name.size() +
             (value.type.rank() + value.shown_type().rank() +
              value.declared_type.rank() + 3) *
                 sizeof(Dim);
  }
  for (const Graph& graph : normalized.model.graphs) {
    bytes += sizeof(Graph) + graph.nodes.capacity() * sizeof(Node);
    for (const Node& node : graph.nodes) {
      bytes += node.name.size() + node.original_name.size() +
               node.why_kept.size() +
               node.attributes.capacity() * sizeof(Attribute);
    }
  }
  return bytes;
}

}  // namespace loadstone::graph
