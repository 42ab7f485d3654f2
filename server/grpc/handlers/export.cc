// The call that turns a model into another model file, or a folder.

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/base/heap_meter.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/onnx/write/writer.h"
#include "core/formats/writer.h"
#include "server/grpc/file_stream.h"
#include "server/grpc/handlers/handlers.h"

namespace loadstone::handlers {
namespace {

absl::StatusOr<std::string> FileName(const v1::ExportModelRequest& request,
                                     absl::string_view extension) {
  const std::string& name = request.file_name();
  if (name.empty()) return absl::StrCat("model", extension);
  ASSIGN_OR_RETURN(const std::string normal, NormalizePath(name));
  if (BaseName(normal) == name && name.size() <= 250) return name;
  return Error(reason::kInvalidRequest, "file_name ", Quote(name),
               " must be a name of at most 250 bytes, without a folder");
}

absl::Status ExportTensors(const Backend& backend,
                           const v1::ExportModelRequest& request,
                           absl::string_view extension,
                           decltype(&WriteSafetensors) write, Call& call) {
  ASSIGN_OR_RETURN(const std::string name, FileName(request, extension));
  ASSIGN_OR_RETURN(const auto loaded,
                   backend.loader.LoadView(call.caller(), request.model(),
                                           request.view(), call.context()));
  const ResolvedView& view = *loaded.value;
  RETURN_IF_ERROR(view.CheckFits());
  RETURN_IF_ERROR(view.CheckAllSupported());
  const Provenance shaped = ShapedBy(request, loaded);
  ASSIGN_OR_RETURN(
      const auto file,
      backend.loader.Derive<OutputFile>(
          call.caller(), loaded, shaped.fingerprint, call.context(),
          [&](const Context& context) -> absl::StatusOr<OutputFile> {
            RETURN_IF_ERROR(ExpectMemory(
                view.tensors().size() * kOutputBytesPerTensor, context));
            return write(name, view.tensors(), view.metadata());
          }));
  return StreamFiles<v1::ExportModelResponse>(request, shaped, {file.get(), 1},
                                              view.warnings(), backend.buffers,
                                              backend.bands, call);
}

absl::Status ExportGraph(const Backend& backend,
                         const v1::ExportModelRequest& request, Call& call) {
  const v1::View& view = request.view();
  if (!view.steps().empty() || !view.parts().empty() ||
      !view.top_level_key().empty() || view.numpy_arrays() ||
      !view.variant().empty()) {
    return Error(
        reason::kInvalidRequest,
        "an ONNX export takes only the view's graph options, since "
        "the graph depends on its weights' names and "
        "layout; leave out the view's other fields, or export as safetensors");
  }
  ASSIGN_OR_RETURN(const std::string name, FileName(request, ".onnx"));
  ASSIGN_OR_RETURN(const auto loaded,
                   backend.loader.LoadGraph(call.caller(), request.model(),
                                            view.graph(), call.context()));
  const Provenance shaped = ShapedBy(request, loaded);
  ASSIGN_OR_RETURN(const auto files,
                   backend.loader.Derive<std::vector<OutputFile>>(
                       call.caller(), loaded, shaped.fingerprint,
                       call.context(), [&](const Context& context) {
                         return onnx::WriteModel(*loaded.value, name, context);
                       }));
  return StreamFiles<v1::ExportModelResponse>(
      request, shaped, *files, onnx::ExportWarnings(*loaded.value),
      backend.buffers, backend.bands, call);
}

// The files that the request names, in its order.
absl::StatusOr<std::vector<OutputFile>> ChooseFiles(
    const v1::ExportModelRequest& request, const ModelFolder& folder,
    RequestScope& scope) {
  std::vector<OutputFile> files;
  std::vector<bool> chosen(folder.files().size());
  for (const std::string& path : request.paths()) {
    const std::optional<size_t> index = folder.Find(path);
    if (!index.has_value()) {
      return Error(reason::kFileMissing, "the model's folder has no file ",
                   Quote(path), "; ListFiles shows what it has");
    }
    if (chosen[*index]) {
      return Error(reason::kInvalidRequest, "paths has ", Quote(path),
                   " twice; name each file once");
    }
    chosen[*index] = true;
    // The copy has a piece, with its name, for each tensor.
    RETURN_IF_ERROR(scope.Reserve(folder.files()[*index].pieces().size() * 2 *
                                  sizeof(OutputFile::Piece)));
    files.push_back(folder.files()[*index]);
  }
  return files;
}

absl::Status ExportFolder(const Backend& backend,
                          const v1::ExportModelRequest& request, Call& call) {
  if (!request.file_name().empty()) {
    return Error(reason::kInvalidRequest,
                 "a folder's files have the names that its readers expect; "
                 "leave out file_name");
  }
  ASSIGN_OR_RETURN(
      const auto loaded,
      backend.loader.LoadFolder(call.caller(), request.model(), request.view(),
                                request.max_shard_bytes(), call.context()));
  const ModelFolder& folder = *loaded.value;
  ASSIGN_OR_RETURN(const std::vector<OutputFile> chosen,
                   ChooseFiles(request, folder, call.scope()));
  return StreamFiles<v1::ExportModelResponse>(
      request, loaded,
      chosen.empty() ? folder.files() : absl::MakeConstSpan(chosen),
      folder.warnings(), backend.buffers, backend.bands, call);
}

}  // namespace

absl::Status ExportModel(const Backend& backend,
                         const v1::ExportModelRequest& request, Call& call) {
  if (request.format() != v1::EXPORT_FORMAT_FOLDER &&
      (request.max_shard_bytes() > 0 || !request.paths().empty())) {
    return Error(
        reason::kInvalidRequest,
        "only a folder has shards and paths; set format to "
        "EXPORT_FORMAT_FOLDER, or leave out max_shard_bytes and paths");
  }
  switch (request.format()) {
    case v1::EXPORT_FORMAT_FOLDER:
      return ExportFolder(backend, request, call);
    case v1::EXPORT_FORMAT_SAFETENSORS:
      return ExportTensors(backend, request, ".safetensors", WriteSafetensors,
                           call);
    case v1::EXPORT_FORMAT_BURNPACK:
      return ExportTensors(backend, request, ".bpk", WriteBurnpack, call);
    case v1::EXPORT_FORMAT_ONNX:
      return ExportGraph(backend, request, call);
    default:
      return Error(reason::kInvalidRequest,
                   "set format to EXPORT_FORMAT_SAFETENSORS, _BURNPACK, _ONNX "
                   "or _FOLDER");
  }
}

}  // namespace loadstone::handlers
