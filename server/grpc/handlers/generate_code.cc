// The call that turns a graph into source code.

#include <string>
#include <vector>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/codegen/burn/generator.h"
#include "server/grpc/file_stream.h"
#include "server/grpc/handlers/handlers.h"

namespace loadstone::handlers {
namespace {

absl::StatusOr<burn::Target> TargetOf(v1::CodeTarget target) {
  if (target == v1::CODE_TARGET_BURN_0_21) return burn::Target::kBurn021;
  if (target == v1::CODE_TARGET_BURN_0_22) return burn::Target::kBurn022;
  return Error(reason::kInvalidRequest,
               "set target to CODE_TARGET_BURN_0_22 or CODE_TARGET_BURN_0_21, "
               "which are those that this server has");
}

// Sends them all, and returns the error that sums them up.
absl::Status Refuse(absl::Span<const burn::Refusal> refusals, Call& call) {
  constexpr size_t kPerMessage = 500;
  for (size_t start = 0; start < refusals.size(); start += kPerMessage) {
    v1::GenerateCodeResponse response;
    for (const burn::Refusal& refusal : refusals.subspan(start, kPerMessage)) {
      v1::GenerateCodeResponse::Refusal& out = *response.add_refusals();
      out.set_node(refusal.node);
      out.set_original_name(refusal.original_name);
      out.set_op_type(refusal.op_type);
      out.set_reason(refusal.reason);
    }
    RETURN_IF_ERROR(call.Write(response));
  }
  std::string examples;
  for (const burn::Refusal& refusal : refusals.subspan(0, 3)) {
    absl::StrAppend(&examples, Quote(refusal.node), ": ", refusal.reason, "; ");
  }
  return Error(reason::kCodegenUnsupported, "no crate was made, as ",
               refusals.size(),
               " of the graph's nodes or values cannot be honoured: ", examples,
               "the stream's refusals list them all, and docs/operators.md "
               "what is supported");
}

}  // namespace

absl::Status GenerateCode(const Backend& backend,
                          const v1::GenerateCodeRequest& request, Call& call) {
  ASSIGN_OR_RETURN(const burn::Target target, TargetOf(request.target()));
  ASSIGN_OR_RETURN(
      const auto loaded,
      backend.loader.LoadGraph(call.caller(), request.model(),
                               burn::GraphOptionsFor(target, request.graph()),
                               call.context()));
  const Provenance shaped = ShapedBy(request, loaded);
  ASSIGN_OR_RETURN(const auto crate,
                   backend.loader.Derive<burn::Crate>(
                       call.caller(), loaded, "crate " + shaped.fingerprint,
                       call.context(), [&](const Context& context) {
                         return burn::GenerateCrate(
                             *loaded.value,
                             {request.crate_name(), request.precision(),
                              request.custom_operators(), target},
                             context);
                       }));
  if (!crate->refusals.empty()) return Refuse(crate->refusals, call);
  std::vector<std::string> warnings = crate->warnings;
  warnings.insert(warnings.end(), loaded.value->warnings.begin(),
                  loaded.value->warnings.end());
  return StreamFiles<v1::GenerateCodeResponse>(request, shaped, crate->files,
                                               warnings, backend.buffers,
                                               backend.bands, call);
}

}  // namespace loadstone::handlers
