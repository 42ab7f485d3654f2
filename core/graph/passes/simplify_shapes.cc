#include "core/graph/passes/simplify_shapes.h"

#include "core/base/status.h"

namespace loadstone::graph {

absl::Status SimplifyShapes(Job& job, Notes& changes) {
  if (!job.model.has_inferred_types) return absl::OkStatus();
  ASSIGN_OR_RETURN(const ExactFacts facts,
                   ExactFacts::Infer(job.model, job.context));
  RETURN_IF_ERROR(BypassNoOps(job, facts, changes));
  RETURN_IF_ERROR(MakeTargetsConstant(job, facts, changes));
  RETURN_IF_ERROR(RebuildExtents(job, facts, changes));
  Notes unreported;
  return RemoveDeadNodes(job, unreported);
}

}  // namespace loadstone::graph
