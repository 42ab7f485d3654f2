#ifndef LOADSTONE_CLIENT_H_
#define LOADSTONE_CLIENT_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "loadstone/options.h"
#include "loadstone/tensors.h"
#include "loadstone/v1/graph.pb.h"
#include "loadstone/v1/model_service.pb.h"

namespace loadstone::client {

class Cluster;

// The stable name of a failure, such as "MODEL_NOT_FOUND". Empty if it has
// none, as when no server could be reached.
std::string ErrorReason(const absl::Status& status);

struct WrittenFiles {
  std::vector<std::filesystem::path> paths;
  uint64_t size_bytes = 0;
  std::vector<std::string> warnings;
};

// The files of one version of a model folder. Calls that are given it read
// exactly that version or fail with MODEL_CHANGED.
struct FileList {
  // What the folder was asked for with.
  v1::View view;
  uint64_t max_shard_bytes = 0;
  // Every page in one message.
  v1::ListFilesResponse contents;
};

// What the disk cache of the server at one address holds.
struct ReplicaCache {
  std::string address;
  // Every page in one message.
  v1::ListCachedModelsResponse contents;
};

// Calls a Loadstone server, or replicas that serve the same models. Every call
// blocks, and carries on after a dropped connection, from another replica if
// need be. Thread-safe; copies share their connections.
class Client {
 public:
  // `addresses` has commas between its entries, each HOST:PORT or unix:PATH. A
  // host name stands for all the addresses that it resolves to. No connection
  // is made before the first call.
  static absl::StatusOr<Client> Connect(absl::string_view addresses,
                                        const ClientOptions& options = {});

  // Starts a private server, for work on this machine's own files. A model is
  // then any path that this process can read, an hf:// name or an s3:// one.
  // Nothing can be stored. The server ends with the last copy of the client, or
  // with this process. By default it is the loadstone-server beside this
  // program, or else the one on PATH.
  static absl::StatusOr<Client> Local(const std::string& server_program = "");

  absl::StatusOr<Manifest> GetManifest(absl::string_view model,
                                       const v1::View& view = {},
                                       const CallOptions& call = {}) const;

  // Streams into the caller's buffers, which must not overlap. After a failure
  // their contents are unspecified, but nothing writes to them any more.
  absl::Status Read(const Manifest& manifest,
                    absl::Span<const Destination> destinations,
                    const CallOptions& call = {},
                    Transport* transport = nullptr) const;

  // Gives tensors in memory of their own. Tied weights are fetched once.
  absl::StatusOr<LoadedModel> Load(absl::string_view model,
                                   const v1::View& view = {},
                                   const LoadOptions& options = {},
                                   const CallOptions& call = {}) const;

  // Stores a file, or a folder without hidden files but .metadata, and returns
  // the name to read it by. An upload that was cut off resumes, even in a later
  // process.
  absl::StatusOr<std::string> Upload(const std::filesystem::path& path,
                                     const UploadOptions& options = {},
                                     const CallOptions& call = {}) const;

  // Writes a view as a model file. `path` is replaced only once all is on disk.
  // With EXPORT_FORMAT_FOLDER this is ListFiles() and then ExportFolder().
  absl::StatusOr<WrittenFiles> Export(absl::string_view model,
                                      const v1::View& view,
                                      v1::ExportFormat format,
                                      const std::filesystem::path& path,
                                      const CallOptions& call = {}) const;

  // Lists a view as a model folder: its config, tokenizer and other side files,
  // and its weights as safetensors. A `max_shard_bytes` of zero leaves the size
  // of the shards to the server.
  absl::StatusOr<FileList> ListFiles(absl::string_view model,
                                     const v1::View& view = {},
                                     uint64_t max_shard_bytes = 0,
                                     const CallOptions& call = {}) const;

  // Gives a whole file in memory. FILE_MISSING if `files` has no such path.
  absl::StatusOr<std::string> ReadFile(const FileList& files,
                                       absl::string_view path,
                                       const CallOptions& call = {}) const;

  // Writes the files that `paths` names, or else every file, into `folder`: all
  // of them or none. INVALID_PATH unless `folder` is absent or empty.
  absl::StatusOr<WrittenFiles> ExportFolder(
      const FileList& files, const std::filesystem::path& folder,
      absl::Span<const std::string> paths = {},
      const CallOptions& call = {}) const;

  // Writes source code for an ONNX model into `folder`, all of it or none.
  absl::StatusOr<WrittenFiles> GenerateCode(absl::string_view model,
                                            const std::filesystem::path& folder,
                                            const CodegenOptions& options = {},
                                            const CallOptions& call = {}) const;

  // The normalised graph of an ONNX model, every message merged into one.
  // On GRAPH_INVALID, `problems` gets every fault that the server found.
  absl::StatusOr<v1::GetGraphResponse> GetGraph(
      absl::string_view model, const v1::GraphOptions& options = {},
      const CallOptions& call = {},
      std::vector<std::string>* problems = nullptr) const;

  // The server computes these two, so no weights cross the network. Each gives
  // every message merged into one; see values.proto.
  absl::StatusOr<v1::GetStatsResponse> GetStats(
      absl::string_view model, const v1::View& view = {},
      uint32_t histogram_bins = 0, const CallOptions& call = {}) const;
  absl::StatusOr<v1::DiffModelsResponse> Diff(
      const v1::DiffModelsRequest& request, const CallOptions& call = {}) const;

  // These give every page in one message.
  absl::StatusOr<v1::GetTreeResponse> GetTree(
      absl::string_view model, const v1::View& view = {},
      const CallOptions& call = {}) const;
  absl::StatusOr<v1::GetConfigResponse> GetConfig(
      absl::string_view model, absl::string_view top_level_key = "",
      const CallOptions& call = {}) const;
  absl::StatusOr<v1::ListModelsResponse> ListModels(
      absl::string_view prefix = "", const CallOptions& call = {}) const;

  absl::Status DeleteModel(absl::string_view model,
                           const CallOptions& call = {}) const;
  // Also deletes the uploads that a bundle is made of, which frees the space of
  // an uploaded folder. Returns every name that was deleted.
  absl::StatusOr<std::vector<std::string>> DeleteModelWithFiles(
      absl::string_view model, const CallOptions& call = {}) const;

  // Makes `name`, which is ORG/NAME, stand for `view` of `model` on every
  // replica, in place of whatever it stood for.
  absl::StatusOr<v1::PublishModelResponse> Publish(
      absl::string_view name, absl::string_view model,
      const v1::View& view = {}, const CallOptions& call = {}) const;
  absl::StatusOr<v1::GetPublishedModelResponse> GetPublished(
      absl::string_view name, const CallOptions& call = {}) const;
  absl::StatusOr<v1::ListModelsResponse> ListPublished(
      absl::string_view prefix = "", const CallOptions& call = {}) const;
  absl::Status Unpublish(absl::string_view name,
                         const CallOptions& call = {}) const;

  // Warms the disk cache of one server at each of the addresses, skipping those
  // that lack the model, and returns the last report.
  absl::StatusOr<v1::PrefetchModelResponse> Prefetch(
      absl::string_view model, const v1::View& view = {},
      const CallOptions& call = {}) const;

  // Each replica has a disk cache of its own, and these four call one server at
  // each of the addresses. They need a read-write token that is not limited to
  // some models. An empty `version` stands for all.
  absl::StatusOr<std::vector<ReplicaCache>> ListCachedModels(
      absl::string_view prefix = "", const CallOptions& call = {}) const;
  // Returns the bytes freed on all of them.
  absl::StatusOr<uint64_t> EvictCachedModel(absl::string_view model,
                                            absl::string_view version = "",
                                            const CallOptions& call = {}) const;
  // Fetches the model's files and keeps them. Returns the last report.
  absl::StatusOr<v1::PinModelResponse> PinModel(
      absl::string_view model, const v1::View& view = {},
      const CallOptions& call = {}) const;
  absl::Status UnpinModel(absl::string_view model,
                          absl::string_view version = "",
                          const CallOptions& call = {}) const;

 private:
  explicit Client(std::shared_ptr<Cluster> cluster)
      : cluster_(std::move(cluster)) {}

  std::shared_ptr<Cluster> cluster_;
};

}  // namespace loadstone::client

#endif  // LOADSTONE_CLIENT_H_
