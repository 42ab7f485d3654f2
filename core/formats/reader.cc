#include "core/formats/reader.h"

#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/archive/tar_directory.h"
#include "core/formats/archive/zip_directory.h"
#include "core/formats/archive_folder.h"
#include "core/formats/burnpack/reader.h"
#include "core/formats/common/config_builder.h"
#include "core/formats/common/file_names.h"
#include "core/formats/common/foreign_files.h"
#include "core/formats/common/head.h"
#include "core/formats/common/top_level_key.h"
#include "core/formats/gguf/reader.h"
#include "core/formats/numpy/header.h"
#include "core/formats/numpy_files.h"
#include "core/formats/onnx/read/reader.h"
#include "core/formats/pytorch/reader.h"
#include "core/formats/quantized/recognize.h"
#include "core/formats/safetensors/reader.h"
#include "core/formats/shard_index.h"
#include "core/formats/sharded_checkpoint.h"
#include "core/formats/training/distributed.h"
#include "core/formats/training/zero.h"

namespace loadstone {
namespace {

struct Input {
  const Folder& folder;
  const ModelEntry& entry;
  const ReadOptions& options;
  const Context& context;
  uint64_t& pickle_work;
  bool is_in_archive = false;
};

struct Format {
  bool (*looks_like)(absl::string_view head);
  absl::StatusOr<Checkpoint> (*read)(const Input&);
  // If null, the config is the metadata.
  absl::StatusOr<Config> (*read_config)(const Input&) = nullptr;
  // Whether `read` applies the top-level key. If not, the names are flat, and
  // the key is applied to its result as a prefix.
  bool is_nested = false;
  // Whether it opens other files, which bars it from being a shard.
  bool has_siblings = false;
  // Whether other files may pass `looks_like`, for want of a magic number.
  bool loosely_told = false;
};

absl::StatusOr<Checkpoint> ReadShards(const Input& in);
absl::StatusOr<Checkpoint> ReadArchivedTensors(const Input& in);
absl::StatusOr<Config> ReadArchivedValues(const Input& in);

template <auto kRead>
auto CallWithFile(const Input& in) {
  return kRead(in.entry.file, in.options, in.pickle_work, in.context);
}

constexpr Format kPytorchFormat = {
    .looks_like = LooksLikePytorch,
    .read = CallWithFile<ReadPytorch>,
    .read_config = CallWithFile<ReadPytorchConfig>,
    .is_nested = true};

// A file's first bytes do not tell these three.
constexpr Format kNpzFormat = {.read = CallWithFile<ReadNpz>};
constexpr Format kArchiveFormat = {.read = ReadArchivedTensors,
                                   .read_config = ReadArchivedValues,
                                   .is_nested = true,
                                   .has_siblings = true};
constexpr Format kZeroFormat = {.read =
                                    [](const Input& in) {
                                      return ReadZeroCheckpoint(
                                          in.folder, in.entry.path, in.options,
                                          in.pickle_work, in.context);
                                    },
                                .read_config = CallWithFile<ReadPytorchConfig>,
                                .has_siblings = true};

// The first match wins.
constexpr Format kFormats[] = {
    {.looks_like = LooksLikeGguf,
     .read =
         [](const Input& in) {
           return ReadGguf(in.folder, in.entry.path, in.entry.file, in.context);
         },
     .read_config =
         [](const Input& in) {
           return ReadGgufConfig(in.folder, in.entry.path, in.entry.file,
                                 in.options.top_level_key, in.context);
         },
     .has_siblings = true},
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
    {.looks_like = LooksLikeDistributedIndex,
     .read =
         [](const Input& in) {
           return ReadDistributedCheckpoint(in.folder, in.entry.path,
                                            in.entry.file, in.options,
                                            in.pickle_work, in.context);
         },
     .read_config =
         [](const Input& in) {
           return ReadDistributedConfig(in.folder, in.entry.path, in.entry.file,
                                        in.options.top_level_key,
                                        in.pickle_work, in.context);
         },
     .has_siblings = true},
    kPytorchFormat,
    {.looks_like = numpy::LooksLikeNpy,
     .read = CallWithFile<ReadNpy>,
     .read_config = CallWithFile<ReadNpyConfig>,
     .is_nested = true},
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

bool IsArchive(absl::string_view head) {
  return LooksLikeZip(head) || LooksLikeTar(head);
}

// A .distcp file holds chunks of tensors, with neither their names nor their
// places. With one chunk it is a valid checkpoint, so only its name tells.
absl::Status RefuseDistributedShard(const Input& in) {
  const std::string folder(ParentPath(in.entry.path));
  const std::string index = JoinPath(folder, kDistributedIndexName);
  const absl::StatusOr<ModelEntry> chosen =
      ChooseEntry(in.folder, folder, in.context);
  const std::string place = folder.empty() ? "the folder that it is in"
                                           : "the folder " + Quote(folder);
  std::string remedy = "open " + place;
  if (!chosen.ok() || !absl::EndsWith(chosen->path, kDistributedIndexName)) {
    remedy =
        in.folder.Open(index, in.context).ok()
            ? absl::StrCat("open the folder's index, ", Quote(index))
            : absl::StrCat("put the checkpoint's hidden file '",
                           kDistributedIndexName, "' beside it, and ", remedy);
  }
  RETURN_IF_ERROR(in.context.Check());
  return Error(reason::kFormatUnsupported,
               "the file is one rank's part of a distributed checkpoint; ",
               remedy);
}

absl::StatusOr<const Format*> DetectArchive(const Input& in,
                                            absl::string_view head) {
  ASSIGN_OR_RETURN(const ArchiveKind kind,
                   ClassifyArchive(in.entry.file, head, in.context));
  if (kind == ArchiveKind::kTorch) return &kPytorchFormat;
  if (kind == ArchiveKind::kNumpy) return &kNpzFormat;
  if (!in.is_in_archive) return &kArchiveFormat;
  return Error(reason::kFormatUnsupported,
               "it is an archive within an archive; unpack the outer one");
}

absl::StatusOr<const Format*> Detect(const Input& in) {
  if (in.entry.is_zero_folder) return &kZeroFormat;
  if (IsDistributedShard(in.entry.path)) return RefuseDistributedShard(in);
  ASSIGN_OR_RETURN(const std::string head,
                   ReadHead(*in.entry.file, in.context));
  for (const Format& format : kFormats) {
    if (!format.looks_like(head)) continue;
    if (format.loosely_told) RETURN_IF_ERROR(CheckNotForeign(head));
    if (format.looks_like == LooksLikePytorch && IsArchive(head)) {
      return DetectArchive(in, head);
    }
    return &format;
  }
  RETURN_IF_ERROR(CheckNotForeign(head));
  return UnknownFormat(head);
}

absl::StatusOr<Checkpoint> ReadShards(const Input& in) {
  const ReadOptions whole{.spill_area = in.options.spill_area,
                          .numpy_arrays = in.options.numpy_arrays};
  const auto read_shard =
      [&](const FilePtr& file) -> absl::StatusOr<Checkpoint> {
    const ModelEntry entry{.file = file};
    const Input shard{in.folder, entry, whole, in.context, in.pickle_work};
    ASSIGN_OR_RETURN(const Format* format, Detect(shard));
    if (format->has_siblings) {
      return Error(reason::kFileMalformed,
                   "it is JSON, a graph, an archive or GGUF, "
                   "not a file of weights that an index can name; "
                   "download it again, or correct the index");
    }
    return format->read(shard);
  };
  return ReadShardedCheckpoint(in.folder, in.entry, read_shard, in.context);
}

absl::StatusOr<Checkpoint> ReadTensors(const Input& in) {
  ASSIGN_OR_RETURN(const Format* format, Detect(in));
  ASSIGN_OR_RETURN(Checkpoint checkpoint, format->read(in));
  if (format == &kArchiveFormat) return checkpoint;
  if (!format->is_nested) {
    RETURN_IF_ERROR(KeepUnderKey(in.options.top_level_key, checkpoint));
  }
  // A config.json beside a graph is that of the model that it came from.
  const bool has_config =
      checkpoint.format != "onnx" && checkpoint.format != "gguf";
  RETURN_IF_ERROR(quantized::RecognizeEncodings(
      checkpoint, has_config ? &in.folder : nullptr, ParentPath(in.entry.path),
      in.context));
  // In a graph, an empty tensor stands for an input that is left out.
  if (checkpoint.format != "onnx") WarnOfPlaceholders(checkpoint);
  WarnOfRankSlices(BaseName(in.entry.path), checkpoint);
  if (checkpoint.tensors.size() == 1 &&
      checkpoint.tensors[0].name == "tensor" &&
      KindOfFile(BaseName(in.entry.path)) == FileKind::kOther) {
    ASSIGN_OR_RETURN(const std::string head,
                     ReadHead(*in.entry.file, in.context));
    WarnOfLoneChunk(head, checkpoint);
  }
  const std::string& variant = in.options.variant;
  if (!variant.empty() && !NamesVariant(BaseName(in.entry.path), variant)) {
    checkpoint.warnings.push_back(absl::StrCat(
        "the variant ", Quote(variant), " chose nothing, since the model is ",
        "the one file ", Quote(in.entry.path), "; name its folder to choose"));
  }
  return checkpoint;
}

absl::StatusOr<Config> ReadValues(const Input& in) {
  ASSIGN_OR_RETURN(const Format* format, Detect(in));
  if (format->read_config != nullptr) return format->read_config(in);
  ASSIGN_OR_RETURN(const Checkpoint checkpoint, format->read(in));
  return MetadataConfig(checkpoint.metadata, in.options.top_level_key,
                        in.context.limits());
}

// Makes sure that an error names the file, or a ZeRO checkpoint's folder.
template <typename T>
absl::StatusOr<T> InEntry(absl::StatusOr<T> result, const ModelEntry& entry) {
  if (result.ok() || (entry.is_zero_folder && entry.path.empty()))
    return result;
  const std::string name =
      Quote(entry.is_zero_folder ? entry.path : entry.file->name());
  if (absl::StartsWith(result.status().message(), name)) return result;
  return Annotate(result.status(), name);
}

// Reads the model that `archive`, which is the input's file, holds.
template <typename T>
absl::StatusOr<T> ReadArchived(const Input& in, const ArchiveFolder& archive,
                               absl::StatusOr<T> (*read)(const Input&)) {
  ASSIGN_OR_RETURN(const ModelEntry entry,
                   archive.ChooseModel(in.options.variant, in.context));
  return InEntry(read({archive, entry, in.options, in.context, in.pickle_work,
                       /*is_in_archive=*/true}),
                 entry);
}

absl::StatusOr<Checkpoint> ReadArchivedTensors(const Input& in) {
  ASSIGN_OR_RETURN(
      const auto archive,
      ArchiveFolder::Create(in.entry.file, in.options.spill_area, in.context));
  ASSIGN_OR_RETURN(Checkpoint checkpoint,
                   ReadArchived(in, *archive, ReadTensors));
  archive->UnopenedWeights().ReportTo(checkpoint);
  archive->UnreadableWeights().ReportTo(checkpoint);
  return checkpoint;
}

absl::StatusOr<Config> ReadArchivedValues(const Input& in) {
  ASSIGN_OR_RETURN(
      const auto archive,
      ArchiveFolder::Create(in.entry.file, in.options.spill_area, in.context));
  return ReadArchived(in, *archive, ReadValues);
}

}  // namespace

absl::StatusOr<Checkpoint> ReadCheckpoint(const Folder& folder,
                                          const ModelEntry& entry,
                                          const ReadOptions& options,
                                          const Context& context) {
  uint64_t pickle_work = 0;
  return InEntry(ReadTensors({folder, entry, options, context, pickle_work}),
                 entry);
}

absl::StatusOr<Config> ReadConfig(const Folder& folder, const ModelEntry& entry,
                                  const ReadOptions& options,
                                  const Context& context) {
  uint64_t pickle_work = 0;
  return InEntry(ReadValues({folder, entry, options, context, pickle_work}),
                 entry);
}

}  // namespace loadstone
