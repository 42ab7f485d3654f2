#include "core/formats/onnx/read/reader.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/common/foreign_files.h"
#include "core/formats/onnx/read/graph_reader.h"
#include "core/formats/onnx/read/tensor_reader.h"
#include "core/formats/onnx/wire/wire_reader.h"
#include "core/graph/ir/names.h"
#include "core/graph/ir/weights.h"

namespace loadstone::onnx {
namespace {

constexpr uint64_t kHeadBytes = 4 * kKiB;
// Before this IR version there were no imports, and one opset.
constexpr int64_t kFirstIrWithOpsets = 3;

std::optional<WireType> ModelFieldType(uint64_t number) {
  switch (number) {
    case ModelField::kIrVersion:
    case ModelField::kModelVersion:
      return WireType::kVarint;
    case ModelField::kProducerName:
    case ModelField::kProducerVersion:
    case ModelField::kDomain:
    case ModelField::kDocString:
    case ModelField::kGraph:
    case ModelField::kOpsetImport:
    case ModelField::kMetadata:
    case ModelField::kTrainingInfo:
    case ModelField::kFunction:
      return WireType::kBytes;
    default:
      return std::nullopt;
  }
}

// Graphs can be read only once the opsets, which may follow them, are known.
struct Deferred {
  std::vector<Extent> graph_parts;
  std::vector<Extent> functions;
};

Deferred ReadModelFields(WireReader& wire, graph::SourceModel& source) {
  graph::Model& model = source.model;
  Deferred deferred;
  Extent message{0, wire.file()->size()};
  for (Field field; wire.Next(message, field);) {
    switch (field.number) {
      case ModelField::kIrVersion:
        model.ir_version = wire.Int(field);
        break;
      case ModelField::kProducerName:
        model.producer_name = wire.String(field);
        break;
      case ModelField::kProducerVersion:
        model.producer_version = wire.String(field);
        break;
      case ModelField::kDomain:
        model.domain = wire.String(field);
        break;
      case ModelField::kModelVersion:
        model.model_version = wire.Int(field);
        break;
      case ModelField::kDocString:
        model.doc_string = wire.String(field);
        break;
      case ModelField::kGraph:
      case ModelField::kFunction:
        wire.Charge(sizeof(Extent));
        (field.number == ModelField::kGraph ? deferred.graph_parts
                                            : deferred.functions)
            .push_back(wire.Message(field));
        break;
      case ModelField::kOpsetImport:
        ReadOpset(wire, field, model.opsets);
        break;
      case ModelField::kMetadata: {
        auto [key, value] = wire.Entry(field);
        model.metadata[key] = std::move(value);
        break;
      }
      case ModelField::kTrainingInfo:
        source.findings.warnings.Add("a training graph was left out");
        break;
      default:
        break;
    }
  }
  if (model.ir_version < kFirstIrWithOpsets) model.opsets.try_emplace("", 1);
  return deferred;
}

absl::StatusOr<graph::SourceModel> Parse(const Folder& folder,
                                         const std::string& path, FilePtr file,
                                         const Context& context) {
  ASSIGN_OR_RETURN(
      const std::string head,
      file->ReadString(0, std::min(file->size(), kHeadBytes), context));
  if (!LooksLikeOnnx(head)) {
    RETURN_IF_ERROR(CheckNotForeign(head));
    return Error(reason::kNotAModel,
                 "this is not an ONNX model, and only those have a graph; "
                 "export the model to ONNX first");
  }
  graph::SourceModel source;
  WireReader wire(std::move(file), context);
  const Deferred deferred = ReadModelFields(wire, source);
  if (deferred.graph_parts.empty()) wire.Malformed("the model has no graph");
  TensorReader tensors(wire, folder, path);
  GraphReader graphs(wire, tensors, source);
  graphs.ReadMainGraph(deferred.graph_parts);
  for (const Extent function : deferred.functions) {
    if (wire.ok()) graphs.ReadFunction(function);
  }
  RETURN_IF_ERROR(wire.status());
  source.structure_bytes = wire.charged_bytes();
  return source;
}

}  // namespace

bool LooksLikeOnnx(absl::string_view head) {
  bool has_version = false;
  bool has_message = false;
  uint64_t tag = 0;
  uint64_t value = 0;
  while (TakeVarint(head, tag) && TakeVarint(head, value)) {
    const std::optional<WireType> type = ModelFieldType(tag >> 3);
    if (!type) break;
    if (*type != static_cast<WireType>(tag & 7)) return false;
    if (tag >> 3 == ModelField::kIrVersion) has_version = true;
    if (*type != WireType::kBytes) continue;
    has_message = true;
    // Writers that order fields otherwise may put the version past the head.
    if (tag >> 3 == ModelField::kGraph && !has_version) {
      return !head.empty() && head[0] == (GraphField::kNode << 3 | 2);
    }
    if (has_version) break;
    head.remove_prefix(std::min<uint64_t>(value, head.size()));
  }
  return has_version && has_message;
}

absl::StatusOr<graph::SourceModel> ReadModel(const Folder& folder,
                                             const std::string& path,
                                             FilePtr file,
                                             const Context& context) {
  const std::string name = Quote(file->name());
  absl::StatusOr<graph::SourceModel> source =
      Parse(folder, path, std::move(file), context);
  RETURN_IF_ERROR(Annotate(source.status(), name));
  return source;
}

absl::StatusOr<Checkpoint> ReadWeights(const Folder& folder,
                                       const std::string& path, FilePtr file,
                                       const Context& context) {
  ASSIGN_OR_RETURN(const graph::SourceModel source,
                   Parse(folder, path, std::move(file), context));
  std::vector<graph::NamedConstant> constants;
  // Sibling subgraphs may use one name. The main graph's values come first.
  graph::UniqueNames names;
  for (const graph::Value& value : source.model.values) {
    if (!value.constant) continue;
    constants.push_back({names.Claim(graph::AsUtf8(value.original_name)),
                         value.original_name, &*value.constant});
  }
  return graph::ToCheckpoint(source.model, constants);
}

}  // namespace loadstone::onnx
