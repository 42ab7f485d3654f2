#include "core/formats/numpy_files.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/archive/zip_directory.h"
#include "core/formats/common/checks.h"
#include "core/formats/common/file_range.h"
#include "core/formats/common/head.h"
#include "core/formats/common/left_out.h"
#include "core/formats/common/nested.h"
#include "core/formats/common/top_level_key.h"
#include "core/formats/numpy/header.h"
#include "core/formats/pytorch/reader.h"
#include "core/io/folder.h"

namespace loadstone {
namespace {

FilePtr PickleAfter(const numpy::Header& header, const FilePtr& file) {
  return MakeRangeFile(file->name(), {file, header.data_offset,
                                      file->size() - header.data_offset});
}

ReadOptions WithArrays(ReadOptions options) {
  options.numpy_arrays = true;
  return options;
}

// The file's one array of numbers, or what its pickle holds.
absl::StatusOr<Checkpoint> ReadArrayFile(const FilePtr& file,
                                         const numpy::Header& header,
                                         const ReadOptions& options,
                                         uint64_t& pickle_work,
                                         const Context& context) {
  if (header.holds_objects()) {
    return ReadPytorch(PickleAfter(header, file), WithArrays(options),
                       pickle_work, context);
  }
  Checkpoint checkpoint;
  NamedTensor& named = checkpoint.tensors.emplace_back(
      NamedTensor{.name = kLoneTensorName, .source_names = {kLoneTensorName}});
  if (header.layout.dtype == DATA_TYPE_UNSPECIFIED) {
    named.unsupported_reason =
        absl::StrCat("its NumPy dtype ", Quote(header.type_code),
                     " cannot be served; save it as a plain type of numbers");
  } else {
    ASSIGN_OR_RETURN(named.tensor,
                     numpy::MakeArray(file, header.data_offset, header.layout));
    const uint64_t end = header.data_offset + named.tensor->size_bytes();
    LeftOut rest("stretch", "after the first array",
                 "if several were saved to one file, use numpy.savez");
    if (end < file->size()) {
      rest.Add(absl::StrCat("offset ", end), file->size() - end);
    }
    rest.ReportTo(checkpoint);
  }
  RETURN_IF_ERROR(KeepUnderKey(options.top_level_key, checkpoint));
  return checkpoint;
}

absl::StatusOr<numpy::Header> ReadNpyHeader(const ByteFile& file,
                                            const Context& context) {
  ASSIGN_OR_RETURN(const std::string head, ReadHead(file, context));
  return numpy::ParseHeader(head, file.size(), context.limits());
}

class NpzReader {
 public:
  NpzReader(const FilePtr& file, const ReadOptions& options,
            uint64_t& pickle_work, const Context& context)
      : file_(file),
        options_{.spill_area = options.spill_area},
        pickle_work_(pickle_work),
        context_(context),
        tally_(context) {}

  absl::StatusOr<Checkpoint> Read() && {
    ASSIGN_OR_RETURN(const auto entries, ReadZipDirectory(*file_, context_));
    for (const ZipEntry& entry : entries) {
      RETURN_IF_ERROR(context_.Check());
      // Folders, and the resource forks that macOS adds.
      if (entry.size == 0 || absl::StartsWith(BaseName(entry.name), "._")) {
        continue;
      }
      RETURN_IF_ERROR(Annotate(Add(entry), Quote(entry.name)));
    }
    if (const std::string* name = FindRepeatedName(checkpoint_.tensors)) {
      return Error(reason::kNameCollision, "two arrays have the name ",
                   Quote(*name), "; save the file with distinct keys");
    }
    no_numbers_.ReportTo(checkpoint_);
    if (checkpoint_.tensors.empty() && checkpoint_.why_none_listed.empty()) {
      checkpoint_.warnings.emplace_back("the file holds no tensors");
    }
    return std::move(checkpoint_);
  }

 private:
  absl::Status Add(const ZipEntry& entry) {
    const absl::string_view stem = absl::StripSuffix(entry.name, ".npy");
    const std::string key =
        IsValidUtf8(stem) ? std::string(stem) : Printable(stem);
    ASSIGN_OR_RETURN(const std::string head,
                     ReadZipEntryHead(*file_, entry, kHeadBytes, context_));
    if (!numpy::LooksLikeNpy(head)) {
      no_numbers_.Add(key, entry.size);
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(const numpy::Header header,
                     numpy::ParseHeader(head, entry.size, context_.limits()));
    if (numpy::IsTextOrTime(header.type_code)) {
      no_numbers_.Add(key, entry.size);
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(const FilePtr file,
                     OpenZipEntry(file_, entry, options_.spill_area));
    ASSIGN_OR_RETURN(Checkpoint inner, ReadArrayFile(file, header, options_,
                                                     pickle_work_, context_));
    return AddNested(key, std::move(inner), tally_, checkpoint_);
  }

  const FilePtr& file_;
  const ReadOptions options_;
  uint64_t& pickle_work_;
  const Context& context_;
  TensorTally tally_;
  Checkpoint checkpoint_{.format = "npz"};
  LeftOut no_numbers_{"item", "of text or other content than numbers",
                      "read them with numpy.load"};
};

}  // namespace

absl::StatusOr<Checkpoint> ReadNpy(const FilePtr& file,
                                   const ReadOptions& options,
                                   uint64_t& pickle_work,
                                   const Context& context) {
  ASSIGN_OR_RETURN(const numpy::Header header, ReadNpyHeader(*file, context));
  ASSIGN_OR_RETURN(Checkpoint checkpoint,
                   ReadArrayFile(file, header, options, pickle_work, context));
  checkpoint.format = "npy";
  return checkpoint;
}

absl::StatusOr<Config> ReadNpyConfig(const FilePtr& file,
                                     const ReadOptions& options,
                                     uint64_t& pickle_work,
                                     const Context& context) {
  ASSIGN_OR_RETURN(const numpy::Header header, ReadNpyHeader(*file, context));
  if (!header.holds_objects()) {
    return MetadataConfig({}, options.top_level_key, context.limits());
  }
  return ReadPytorchConfig(PickleAfter(header, file), WithArrays(options),
                           pickle_work, context);
}

absl::StatusOr<Checkpoint> ReadNpz(const FilePtr& file,
                                   const ReadOptions& options,
                                   uint64_t& pickle_work,
                                   const Context& context) {
  return NpzReader(file, options, pickle_work, context).Read();
}

}  // namespace loadstone
