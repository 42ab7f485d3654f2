#include "core/formats/gguf/reader.h"

#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/common/checks.h"
#include "core/formats/common/file_names.h"
#include "core/formats/common/open_shards.h"
#include "core/formats/gguf/header.h"
#include "core/formats/gguf/tensors.h"

namespace loadstone {
namespace {

using gguf::Cursor;
using gguf::Header;

// What a file says of its place in a split model.
struct SplitPlace {
  bool operator==(const SplitPlace&) const = default;
  std::string Describe() const {
    return absl::StrCat("part ", index + 1, " of ", count, " of a model with ",
                        tensor_count, " tensors");
  }

  uint64_t index = 0;
  uint64_t count = 1;
  uint64_t tensor_count = 0;
};

absl::StatusOr<SplitPlace> PlaceOf(const Header& header) {
  SplitPlace place{.tensor_count = header.tensors.size()};
  ASSIGN_OR_RETURN(const uint64_t count, header.Count("split.count", 1));
  // Merging the parts with llama-gguf-split leaves a count of 0.
  if (count <= 1) return place;
  place.count = count;
  ASSIGN_OR_RETURN(place.index, header.Count("split.no", count));
  ASSIGN_OR_RETURN(place.tensor_count,
                   header.Count("split.tensors.count", UINT64_MAX));
  if (place.index < count && place.tensor_count != UINT64_MAX) return place;
  return Malformed("it is one of ", count,
                   " parts, but lacks a fitting split.no or "
                   "split.tensors.count");
}

// Opens all the parts, in order, given the one at `path`.
absl::StatusOr<std::vector<FilePtr>> OpenParts(const Folder& folder,
                                               const std::string& path,
                                               const SplitPlace& place,
                                               const Context& context) {
  RETURN_IF_ERROR(
      context.limits().files.Check(place.count, "the count of parts"));
  std::optional<GgufPartName> name = ParseGgufPartName(BaseName(path));
  if (!name || name->number != place.index + 1 || name->count != place.count) {
    return Error(
        reason::kFileMissing, "the file is ", place.Describe(),
        ", and the other parts are found by its name, which must be like ",
        Quote(GgufPartName{"NAME", place.index + 1, place.count}.ToString()),
        "; keep all parts in one folder under such names, and name or upload "
        "that folder");
  }
  std::vector<std::string> names;
  for (name->number = 1; name->number <= place.count; ++name->number)
    names.push_back(name->ToString());
  return OpenShards(folder, path, names, context, "this file");
}

absl::StatusOr<Header> ReadPartHeader(Cursor& cursor, const SplitPlace& wanted,
                                      TensorTally& tally) {
  ASSIGN_OR_RETURN(Header header, gguf::ReadHeader(cursor, tally));
  ASSIGN_OR_RETURN(const SplitPlace found, PlaceOf(header));
  if (found == wanted) return header;
  return Error(reason::kFileMalformed, "it should be ", wanted.Describe(),
               ", but is ", found.Describe(),
               "; get all the parts from one revision");
}

absl::Status InPart(const absl::Status& status, const ByteFile& file) {
  return status.ok() ? status : Annotate(status, "part " + Quote(file.name()));
}

absl::StatusOr<Header> ReadLoneHeader(const ByteFile& file,
                                      const Context& context) {
  Cursor cursor(file, context);
  TensorTally tally(context);
  return gguf::ReadHeader(cursor, tally);
}

// `named` is the header of the part that is at `place`.
absl::Status AddParts(absl::Span<const FilePtr> files, const SplitPlace& place,
                      const Header& named, Checkpoint& checkpoint,
                      const Context& context) {
  TensorTally tally(context);
  for (const gguf::TensorEntry& entry : named.tensors)
    RETURN_IF_ERROR(tally.Add(entry.name));
  for (uint64_t i = 0; i < files.size(); ++i) {
    Cursor cursor(*files[i], context);
    absl::StatusOr<Header> header =
        i == place.index
            ? named
            : ReadPartHeader(cursor, {i, place.count, place.tensor_count},
                             tally);
    RETURN_IF_ERROR(InPart(header.status(), *files[i]));
    RETURN_IF_ERROR(
        InPart(gguf::AddTensors(*header, files[i], checkpoint), *files[i]));
    if (i == 0) checkpoint.metadata = std::move(header->metadata);
  }
  if (const std::string* name = FindRepeatedName(checkpoint.tensors)) {
    return Error(reason::kFileMalformed, "two parts hold a tensor ",
                 Quote(*name), "; get all the parts from one revision");
  }
  if (checkpoint.tensors.size() == place.tensor_count) return absl::OkStatus();
  return Error(reason::kFileMalformed, "the parts hold ",
               checkpoint.tensors.size(), " tensors, but should hold ",
               place.tensor_count, "; get all the parts from one revision");
}

}  // namespace

bool LooksLikeGguf(absl::string_view head) {
  return absl::StartsWith(head, gguf::kMagic);
}

absl::StatusOr<Checkpoint> ReadGguf(const Folder& folder,
                                    const std::string& path,
                                    const FilePtr& file,
                                    const Context& context) {
  ASSIGN_OR_RETURN(Header header, ReadLoneHeader(*file, context));
  ASSIGN_OR_RETURN(const SplitPlace place, PlaceOf(header));
  Checkpoint checkpoint{.format = "gguf"};
  if (place.count > 1) {
    ASSIGN_OR_RETURN(std::vector<FilePtr> files,
                     OpenParts(folder, path, place, context));
    // The version that `header` was read from.
    files[place.index] = file;
    RETURN_IF_ERROR(AddParts(files, place, header, checkpoint, context));
  } else {
    RETURN_IF_ERROR(gguf::AddTensors(header, file, checkpoint));
    checkpoint.metadata = std::move(header.metadata);
    const auto name = ParseGgufPartName(BaseName(path));
    if (name.has_value() && name->count > 1) {
      checkpoint.warnings.push_back(absl::StrCat(
          Quote(BaseName(path)), " is named as one of several parts, but has ",
          "no split.count that says so, and was read alone"));
    }
  }
  gguf::AttachScales(checkpoint);
  return checkpoint;
}

absl::StatusOr<Config> ReadGgufConfig(const Folder& folder,
                                      const std::string& path,
                                      const FilePtr& file,
                                      absl::string_view top_level_key,
                                      const Context& context) {
  Cursor cursor(*file, context);
  TensorTally tally(context);
  ASSIGN_OR_RETURN(const Header header, gguf::ReadHeader(cursor, tally));
  ASSIGN_OR_RETURN(SplitPlace place, PlaceOf(header));
  if (place.index == 0)
    return gguf::MakeConfig(cursor, header.fields, top_level_key);

  // Only the first part has the model's metadata.
  ASSIGN_OR_RETURN(const std::vector<FilePtr> files,
                   OpenParts(folder, path, place, context));
  place.index = 0;
  Cursor first_cursor(*files[0], context);
  const absl::StatusOr<Header> first =
      ReadPartHeader(first_cursor, place, tally);
  RETURN_IF_ERROR(InPart(first.status(), *files[0]));
  return gguf::MakeConfig(first_cursor, first->fields, top_level_key);
}

}  // namespace loadstone
