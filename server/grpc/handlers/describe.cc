// The calls that describe a model without sending its data.

#include <algorithm>
#include <iterator>
#include <string>
#include <utility>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/graph/messages/graph_proto.h"
#include "server/grpc/handlers/handlers.h"
#include "server/grpc/paging.h"

namespace loadstone::handlers {
namespace {

using google::protobuf::RepeatedPtrField;

size_t SizeOf(const std::string& text) { return text.size(); }
size_t SizeOf(const google::protobuf::Message& message) {
  return message.ByteSizeLong();
}

// Adds this page's part of a list of `size` items, which `make` gives by index.
template <typename Item, typename Make>
void AddItems(Page& page, Page::Counting counting, size_t size, Make make,
              RepeatedPtrField<Item>* out) {
  for (size_t i = page.BeginList(size); i < size; ++i) {
    Item item = make(i);
    if (!page.Take(SizeOf(item), counting)) break;
    out->Add(std::move(item));
  }
}

template <typename Item, typename List>
void AddNotes(Page& page, const List& list, RepeatedPtrField<Item>* out) {
  AddItems(
      page, Page::kUncounted, list.size(), [&](size_t i) { return list[i]; },
      out);
}

void AddMetadata(Page& page, const ResolvedView& view,
                 v1::GetManifestResponse& response) {
  const auto& metadata = view.metadata();
  for (auto entry =
           std::next(metadata.begin(), page.BeginList(metadata.size()));
       entry != metadata.end(); ++entry) {
    const auto& [key, value] = *entry;
    if (key.size() + value.size() <= Page::kMaxBytes) {
      if (!page.Take(key.size() + value.size(), Page::kUncounted)) break;
      (*response.mutable_metadata())[key] = value;
      continue;
    }
    std::string warning =
        absl::StrCat("the metadata ", Quote(key), " has ", value.size(),
                     " bytes, too many for a page; an export keeps it");
    if (!page.Take(warning.size(), Page::kUncounted)) break;
    response.add_warnings(std::move(warning));
  }
}

void AddFitReport(Page& page, const v1::FitReport& report, v1::FitReport& out) {
  out.set_fits(report.fits());
  AddNotes(page, report.missing(), out.mutable_missing());
  AddNotes(page, report.mismatched(), out.mutable_mismatched());
  AddNotes(page, report.unused(), out.mutable_unused());
  AddNotes(page, report.applied(), out.mutable_applied());
}

// This page's tensors as a serialized response. Joining serialized messages
// merges them, so one message is reused to serialize each tensor.
std::string SerializeTensors(Page& page, const ResolvedView& view) {
  v1::GetManifestResponse one;
  v1::TensorInfo& info = *one.add_tensors();
  std::string bytes;
  const size_t count = view.tensors().size();
  for (size_t i = page.BeginList(count); i < count; ++i) {
    view.Describe(i, info);
    const size_t before = bytes.size();
    one.AppendToString(&bytes);
    if (!page.Take(info.GetCachedSize(), Page::kCounted)) {
      bytes.resize(before);
      break;
    }
  }
  return bytes;
}

// Opens the page that `request` asks for, once there is memory to build it.
// `item_count` is the length of the response's main list.
template <typename Request, typename T>
absl::StatusOr<Page> OpenPage(const Request& request, const Loaded<T>& model,
                              uint64_t item_count, Call& call) {
  // A page is held as messages or text, and then as the copy that is sent. Long
  // names, warnings and metadata show in the size of what it is made from.
  constexpr uint64_t kBytesPerItem = 512;
  RETURN_IF_ERROR(call.scope().Reserve(
      std::min(std::max(item_count * kBytesPerItem, model.charged_bytes),
               3 * Page::kMaxBytes)));
  return Page::Open(request.page_token(), request.page_size(),
                    model.fingerprint);
}

// `serialized` is more of the response.
template <typename Response>
absl::Status SendPage(const Page& page, const Provenance& model,
                      Response& response, Call& call,
                      std::string serialized = "") {
  response.set_next_page_token(page.NextToken());
  response.set_fingerprint(model.fingerprint);
  response.set_resolved_model(model.resolved_model);
  response.AppendToString(&serialized);
  const grpc::Slice slice(serialized);
  return call.Write(grpc::ByteBuffer(&slice, 1));
}

}  // namespace

absl::Status GetManifest(const Backend& backend,
                         const v1::GetManifestRequest& request, Call& call) {
  ASSIGN_OR_RETURN(const auto loaded,
                   backend.loader.LoadView(call.caller(), request.model(),
                                           request.view(), call.context()));
  ASSIGN_OR_RETURN(Page page, OpenPage(request, loaded,
                                       loaded.value->tensors().size(), call));
  const ResolvedView& view = *loaded.value;
  v1::GetManifestResponse response;
  response.set_format(view.format());
  response.set_tensor_count(view.tensors().size());
  response.set_total_bytes(view.total_bytes());

  // What calls for attention comes first.
  AddNotes(page, view.warnings(), response.mutable_warnings());
  const auto unsupported = [&](size_t i) {
    v1::GetManifestResponse::Unsupported item;
    item.set_name(view.unsupported()[i].name);
    item.set_reason(view.unsupported()[i].unsupported_reason);
    return item;
  };
  AddItems(page, Page::kUncounted, view.unsupported().size(), unsupported,
           response.mutable_unsupported());
  if (view.fit_report())
    AddFitReport(page, *view.fit_report(), *response.mutable_fit_report());
  AddMetadata(page, view, response);
  std::string tensors = SerializeTensors(page, view);
  return SendPage(page, loaded, response, call, std::move(tensors));
}

absl::Status GetTree(const Backend& backend, const v1::GetTreeRequest& request,
                     Call& call) {
  ASSIGN_OR_RETURN(const auto tree,
                   backend.loader.LoadTree(call.caller(), request.model(),
                                           request.view(), call.context()));
  ASSIGN_OR_RETURN(Page page,
                   OpenPage(request, tree, tree.value->node_count(), call));
  v1::GetTreeResponse response;
  AddItems(
      page, Page::kCounted, tree.value->node_count(),
      [&](size_t i) { return tree.value->Node(i); }, response.mutable_nodes());
  return SendPage(page, tree, response, call);
}

absl::Status GetConfig(const Backend& backend,
                       const v1::GetConfigRequest& request, Call& call) {
  ASSIGN_OR_RETURN(
      const auto config,
      backend.loader.LoadConfig(call.caller(), request.model(),
                                request.top_level_key(), call.context()));
  ASSIGN_OR_RETURN(Page page,
                   OpenPage(request, config, config.value->size(), call));
  v1::GetConfigResponse response;
  AddItems(
      page, Page::kCounted, config.value->size(),
      [&](size_t i) { return (*config.value)[i]; }, response.mutable_entries());
  return SendPage(page, config, response, call);
}

absl::Status ListFiles(const Backend& backend,
                       const v1::ListFilesRequest& request, Call& call) {
  ASSIGN_OR_RETURN(
      const auto loaded,
      backend.loader.LoadFolder(call.caller(), request.model(), request.view(),
                                request.max_shard_bytes(), call.context()));
  ASSIGN_OR_RETURN(
      Page page, OpenPage(request, loaded, loaded.value->files().size(), call));
  const ModelFolder& folder = *loaded.value;
  v1::ListFilesResponse response;
  response.set_commit(folder.commit());
  // The HTTP port has no way to name a view or a shard size.
  if (backend.ports.http != 0 && IsRepositoryId(request.model()) &&
      request.view().ByteSizeLong() == 0 && request.max_shard_bytes() == 0) {
    response.set_bucket_address(
        BucketAddress(request.model(), folder.commit()));
  }
  AddNotes(page, folder.warnings(), response.mutable_warnings());
  const auto describe = [&](size_t i) {
    v1::ListFilesResponse::File file;
    file.set_path(folder.files()[i].path());
    file.set_size_bytes(folder.files()[i].size_bytes());
    file.set_etag(folder.etag(i));
    return file;
  };
  AddItems(page, Page::kCounted, folder.files().size(), describe,
           response.mutable_files());
  return SendPage(page, loaded, response, call);
}

absl::Status GetGraph(const Backend& backend,
                      const v1::GetGraphRequest& request, Call& call) {
  const auto result = backend.loader.LoadGraph(
      call.caller(), request.model(), request.options(), call.context());
  if (!result.ok()) {
    v1::GetGraphResponse report;
    for (std::string& problem : graph::ProblemsOf(result.status())) {
      report.add_problems(std::move(problem));
    }
    if (report.problems_size() > 0) RETURN_IF_ERROR(call.Write(report));
    return result.status();
  }
  const auto& loaded = *result;
  bool first = true;
  return graph::EmitGraph(
      *loaded.value, call.context(), [&](v1::GetGraphResponse& response) {
        if (std::exchange(first, false)) {
          response.set_fingerprint(loaded.fingerprint);
          response.set_resolved_model(loaded.resolved_model);
        }
        return call.Write(response);
      });
}

}  // namespace loadstone::handlers
