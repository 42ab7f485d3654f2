// Reads the input as an ONNX model and takes it through every pass, the API's
// messages, both targets' crates and export. What is exported must read back
// without a fault.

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
#include "tests/fuzz/protobuf_mutator.h"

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

absl::Status Export(const graph::NormalizedModel& normalized,
                    const Context& context) {
  RETURN_IF_ERROR(graph::EmitGraph(normalized, context, CheckMessage));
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

// Custom operators make a difference only to a model that is refused.
absl::Status Generate(const graph::NormalizedModel& normalized,
                      burn::CrateOptions options, const Context& context) {
  ASSIGN_OR_RETURN(burn::Crate crate,
                   burn::GenerateCrate(normalized, options, context));
  if (!crate.refusals.empty()) {
    options.custom_operators = true;
    ASSIGN_OR_RETURN(crate, burn::GenerateCrate(normalized, options, context));
  }
  // The weights are computed only now.
  if (crate.files.empty() || crate.files.back().size_bytes() > kMiB) {
    return absl::OkStatus();
  }
  return crate.files.back().FillString(context).status();
}

// The input's size chooses the options, so that a finding can be replayed.
absl::Status Exercise(const std::string& bytes) {
  constexpr const char* kPasses[] = {
      "inline_functions",     "lift_constants",    "lower_operators",
      "upgrade_opset",        "remove_identities", "remove_dead_nodes",
      "remove_unused_inputs", "fold_constants",    "infer_types",
      "simplify_shapes",      "assign_identifiers"};
  Limits limits;
  limits.header_bytes.value = kMiB;
  limits.graph_nodes.value = 5000;
  limits.broadcast_bytes.value = kMiB;
  const Context context(limits);
  const auto run = [&](const v1::GraphOptions& options,
                       const burn::CrateOptions& crate) -> absl::Status {
    ASSIGN_OR_RETURN(graph::SourceModel source, Read(bytes, context));
    ASSIGN_OR_RETURN(const graph::NormalizedModel normalized,
                     graph::Normalize(std::move(source), options, context));
    Generate(normalized, crate, context).IgnoreError();
    return Export(normalized, context);
  };
  constexpr burn::Target kNewest = burn::Target::kBurn022;
  run(burn::GraphOptionsFor(kNewest, {}), {.target = kNewest}).IgnoreError();

  const size_t choice = bytes.size();
  v1::GraphOptions options;
  if (choice % 2 == 0)
    options.add_disabled_passes(kPasses[choice % std::size(kPasses)]);
  burn::CrateOptions crate{
      .precision = choice % 5 == 0 ? DATA_TYPE_F16 : DATA_TYPE_UNSPECIFIED};
  if (choice % 4 == 0) crate.target = kNewest;
  return run(
      choice % 3 == 0 ? options : burn::GraphOptionsFor(crate.target, options),
      crate);
}

}  // namespace
}  // namespace loadstone

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  loadstone::Exercise({reinterpret_cast<const char*>(data), size})
      .IgnoreError();
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size,
                                          size_t max_size, unsigned seed) {
  std::string bytes(reinterpret_cast<const char*>(data), size);
  loadstone::ProtobufMutator(seed).Mutate(bytes);
  return bytes.copy(reinterpret_cast<char*>(data), max_size);
}
