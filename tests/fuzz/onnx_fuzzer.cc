// Reads the input as an ONNX model and takes it through every pass, the API's
// messages and export. What is exported must read back without a fault.

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <iterator>
#include <string>
#include <utility>

#include "core/base/context.h"
#include "core/base/status.h"
#include "core/codegen/burn/generator.h"
#include "core/formats/onnx/read/reader.h"
#include "core/formats/onnx/write/writer.h"
#include "core/graph/messages/graph_proto.h"
#include "core/graph/passes/normalize.h"
#include "core/io/folder.h"

namespace loadstone {
namespace {

void Require(bool holds, absl::string_view what) {
  if (holds) return;
  std::cerr << what << '\n';
  std::abort();
}

absl::StatusOr<graph::SourceModel> Read(std::string bytes,
                                        const Context& context) {
  static const FolderPtr* const kFolder = new FolderPtr(MakeFixedFolder(
      {{"data", MakeMemoryFile("data", std::string(256, '\1'))}}));
  return onnx::ReadModel(**kFolder, "model.onnx",
                         MakeMemoryFile("model.onnx", std::move(bytes)),
                         context);
}

absl::Status CheckMessage(const v1::GetGraphResponse& message) {
  Require(v1::GetGraphResponse().ParseFromString(message.SerializeAsString()),
          "a client could not parse the message");
  return absl::OkStatus();
}

absl::Status Exercise(std::string bytes, const v1::GraphOptions& options) {
  Limits limits;
  limits.header_bytes.value = kMiB;
  limits.graph_nodes.value = 5000;
  limits.broadcast_bytes.value = kMiB;
  const Context context(limits);
  ASSIGN_OR_RETURN(graph::SourceModel source, Read(std::move(bytes), context));
  ASSIGN_OR_RETURN(const graph::NormalizedModel normalized,
                   graph::Normalize(std::move(source), options, context));
  RETURN_IF_ERROR(graph::EmitGraph(normalized, context, CheckMessage));
  for (const auto target : {burn::Target::kBurn021, burn::Target::kBurn022}) {
    burn::GenerateCrate(normalized,
                        {.custom_operators = !options.enabled_passes().empty(),
                         .target = target},
                        context)
        .IgnoreError();
  }
  ASSIGN_OR_RETURN(const auto files,
                   onnx::WriteModel(normalized, "model.onnx", context));
  if (files[0].size_bytes() > kMiB) return absl::OkStatus();
  ASSIGN_OR_RETURN(std::string exported, files[0].FillString(context));
  const absl::StatusOr<graph::SourceModel> again =
      Read(std::move(exported), context);
  const absl::Status status =
      again.ok() ? again->findings.ToStatus() : again.status();
  Require(status.ok() || HasReason(status, reason::kLimitExceeded),
          status.message());
  return absl::OkStatus();
}

}  // namespace
}  // namespace loadstone

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  constexpr const char* kPasses[] = {"inline_functions", "lift_constants",
                                     "upgrade_opset",    "remove_dead_nodes",
                                     "fold_constants",   "assign_identifiers"};
  const std::string bytes(reinterpret_cast<const char*>(data), size);
  loadstone::v1::GraphOptions options;
  loadstone::Exercise(bytes, options).IgnoreError();
  loadstone::Exercise(bytes, loadstone::graph::ForCodeGeneration(options))
      .IgnoreError();
  loadstone::Exercise(bytes, loadstone::graph::ForReadableCode(options))
      .IgnoreError();
  options.add_disabled_passes(kPasses[size % std::size(kPasses)]);
  loadstone::Exercise(bytes, options).IgnoreError();
  return 0;
}
