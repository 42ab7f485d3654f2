#include "core/formats/reader.h"

#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/burnpack/reader.h"
#include "core/formats/common/config_builder.h"
#include "core/formats/common/foreign_files.h"
#include "core/formats/common/head.h"
#include "core/formats/common/top_level_key.h"
#include "core/formats/onnx/read/reader.h"
#include "core/formats/pytorch/reader.h"
#include "core/formats/safetensors/reader.h"
#include "core/formats/shard_index.h"
#include "core/formats/sharded_checkpoint.h"

namespace loadstone {
namespace {

struct Input {
  const Folder& folder;
  const ModelEntry& entry;
  const ReadOptions& options;
  const Context& context;
  uint64_t& pickle_work;
};

struct Format {
  bool (*looks_like)(absl::string_view head);
  absl::StatusOr<Checkpoint> (*read)(const Input&);
  // Null for a format with flat names: then `read` ignores the top-level key,
  // which is applied as a prefix, and the config is the metadata.
  absl::StatusOr<Config> (*read_config)(const Input&) = nullptr;
  // Whether it opens other files, which bars it from being a shard.
  bool has_siblings = false;
  // Whether other files may pass `looks_like`, for want of a magic number.
  bool loosely_told = false;
};

absl::StatusOr<Checkpoint> ReadShards(const Input& in);

// The first match wins.
constexpr Format kFormats[] = {
    {.looks_like = LooksLikeSafetensors,
     .read =
         [](const Input& in) {
           return ReadSafetensors(in.entry.file, in.context);
         }},
    {.looks_like = LooksLikeBurnpack,
     .read =
         [](const Input& in) {
           return ReadBurnpack(in.entry.file, in.context);
         }},
    {.looks_like = LooksLikePytorch,
     .read =
         [](const Input& in) {
           return ReadPytorch(in.entry.file, in.options, in.pickle_work,
                              in.context);
         },
     .read_config =
         [](const Input& in) {
           return ReadPytorchConfig(in.entry.file, in.options, in.pickle_work,
                                    in.context);
         }},
    {.looks_like = LooksLikeShardIndex,
     .read = ReadShards,
     .has_siblings = true},
    {.looks_like = onnx::LooksLikeOnnx,
     .read =
         [](const Input& in) {
           return onnx::ReadWeights(in.folder, in.entry.path, in.entry.file,
                                    in.context);
         },
     .has_siblings = true,
     .loosely_told = true},
};

absl::StatusOr<const Format*> Detect(const ByteFile& file,
                                     const Context& context) {
  ASSIGN_OR_RETURN(const std::string head, ReadHead(file, context));
  for (const Format& format : kFormats) {
    if (!format.looks_like(head)) continue;
    if (format.loosely_told) RETURN_IF_ERROR(CheckNotForeign(head));
    return &format;
  }
  RETURN_IF_ERROR(CheckNotForeign(head));
  return UnknownFormat(head);
}

absl::StatusOr<Checkpoint> ReadShards(const Input& in) {
  const ReadOptions whole{.spill_area = in.options.spill_area};
  const auto read_shard =
      [&](const FilePtr& file) -> absl::StatusOr<Checkpoint> {
    ASSIGN_OR_RETURN(const Format* format, Detect(*file, in.context));
    if (format->has_siblings) {
      return Error(reason::kFileMalformed,
                   "it is JSON or a graph, not a file of weights; download it "
                   "again, or correct the index");
    }
    return format->read(
        {in.folder, {.file = file}, whole, in.context, in.pickle_work});
  };
  return ReadShardedCheckpoint(in.folder, in.entry, read_shard, in.context);
}

absl::StatusOr<Checkpoint> ReadTensors(const Input& in) {
  ASSIGN_OR_RETURN(const Format* format, Detect(*in.entry.file, in.context));
  ASSIGN_OR_RETURN(Checkpoint checkpoint, format->read(in));
  if (format->read_config == nullptr) {
    RETURN_IF_ERROR(KeepUnderKey(in.options.top_level_key, checkpoint));
  }
  return checkpoint;
}

absl::StatusOr<Config> ReadValues(const Input& in) {
  ASSIGN_OR_RETURN(const Format* format, Detect(*in.entry.file, in.context));
  if (format->read_config != nullptr) return format->read_config(in);
  ASSIGN_OR_RETURN(const Checkpoint checkpoint, format->read(in));
  return MetadataConfig(checkpoint.metadata, in.options.top_level_key,
                        in.context.limits());
}

// Makes sure that an error names the file.
template <typename T>
absl::StatusOr<T> InFile(absl::StatusOr<T> result, const ByteFile& file) {
  if (result.ok()) return result;
  const std::string name = Quote(file.name());
  if (absl::StartsWith(result.status().message(), name)) return result;
  return Annotate(result.status(), name);
}

}  // namespace

absl::StatusOr<Checkpoint> ReadCheckpoint(const Folder& folder,
                                          const ModelEntry& entry,
                                          const ReadOptions& options,
                                          const Context& context) {
  uint64_t pickle_work = 0;
  return InFile(ReadTensors({folder, entry, options, context, pickle_work}),
                *entry.file);
}

absl::StatusOr<Config> ReadConfig(const Folder& folder, const ModelEntry& entry,
                                  const ReadOptions& options,
                                  const Context& context) {
  uint64_t pickle_work = 0;
  return InFile(ReadValues({folder, entry, options, context, pickle_work}),
                *entry.file);
}

}  // namespace loadstone
