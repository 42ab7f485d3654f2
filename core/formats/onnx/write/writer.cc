#include "core/formats/onnx/write/writer.h"

#include <limits>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/onnx/write/export_opsets.h"
#include "core/formats/onnx/write/graph_writer.h"

namespace loadstone::onnx {
namespace {

// Smaller tensors stay in the model, where shape inference can see them.
constexpr uint64_t kExternalFromBytes = kKiB;

Message WriteModelMessage(const graph::Model& model,
                          const std::map<std::string, int>& opsets,
                          TensorWriter& tensors) {
  const int opset = opsets.at("");
  GraphWriter graphs(model, opset, tensors);
  Message message;
  message.AddInt(ModelField::kIrVersion, ChooseIrVersion(model, opset))
      .AddString(ModelField::kProducerName, "loadstone")
      .AddString(ModelField::kDomain, model.domain)
      .AddInt(ModelField::kModelVersion, model.model_version)
      .AddString(ModelField::kDocString, model.doc_string)
      .AddMessage(ModelField::kGraph, graphs.WriteMainGraph());
  AddOpsets(ModelField::kOpsetImport, opsets, message);
  for (const auto& [key, value] : model.metadata) {
    message.AddMessage(ModelField::kMetadata, WriteEntry(key, value));
  }
  for (const graph::Function& function : model.functions) {
    message.AddMessage(ModelField::kFunction, graphs.WriteFunction(function));
  }
  return message;
}

}  // namespace

absl::StatusOr<std::vector<OutputFile>> WriteModel(
    const graph::NormalizedModel& normalized, const std::string& file_name,
    const Context& context, uint64_t max_bytes) {
  ASSIGN_OR_RETURN(const auto opsets, ChooseOpsets(normalized.model));
  for (const uint64_t external_from :
       {std::numeric_limits<uint64_t>::max(), kExternalFromBytes}) {
    RETURN_IF_ERROR(context.Check());
    TensorWriter tensors(file_name + ".data", external_from);
    const Message message =
        WriteModelMessage(normalized.model, opsets, tensors);
    if (message.size() > max_bytes) continue;
    std::vector<OutputFile> files;
    files.push_back(message.ToFile(file_name));
    if (tensors.data().size_bytes() > 0) {
      files.push_back(std::move(tensors.data()));
    }
    return files;
  }
  return Error(reason::kExportUnsupported,
               "the graph passes protobuf's 2 GiB even without its weights; "
               "split the model");
}

std::vector<std::string> ExportWarnings(
    const graph::NormalizedModel& normalized) {
  std::vector<std::string> warnings = normalized.warnings;
  std::vector<std::string> unused;
  unused.reserve(normalized.unused_inputs.size());
  for (const graph::ValueId id : normalized.unused_inputs) {
    unused.push_back(normalized.model.values[id].original_name);
  }
  if (!unused.empty()) {
    warnings.insert(
        warnings.begin(),
        absl::StrCat(
            "unused inputs were removed: ", QuoteSome(unused),
            "; switch off the pass 'remove_unused_inputs' to keep them"));
  }
  return warnings;
}

}  // namespace loadstone::onnx
