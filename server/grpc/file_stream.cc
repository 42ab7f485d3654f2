#include "server/grpc/file_stream.h"

#include <algorithm>
#include <string>
#include <vector>

#include "core/base/text.h"

namespace loadstone {
namespace {

void AnnounceFile(const OutputFile& file, uint64_t from, ChunkWriter& writer) {
  for (const OutputFile::Piece& piece : file.pieces()) {
    const uint64_t size = piece.content.size_bytes();
    if (from < size) writer.Announce(piece.content, from, size);
    from -= std::min(from, size);
  }
}

absl::Status SendFile(const OutputFile& file, uint64_t from,
                      ChunkWriter& writer) {
  v1::FileChunk size;
  size.set_size_bytes(file.size_bytes());
  const std::string size_field = size.SerializeAsString();
  absl::string_view description = size_field;
  if (from == file.size_bytes())
    return writer.Send({file.path(), description, from});
  uint64_t start = 0;
  for (const OutputFile::Piece& piece : file.pieces()) {
    const uint64_t end = start + piece.content.size_bytes();
    if (from < end) {
      RETURN_IF_ERROR(
          writer.Send({.name = file.path(),
                       .description = std::exchange(description, ""),
                       .position = from,
                       .tensor_name = piece.name,
                       .content = &piece.content,
                       .offset = from - start,
                       .length = end - from}));
      from = end;
    }
    start = end;
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status SendFiles(absl::Span<const OutputFile> files,
                       const v1::FilePosition& resume_from,
                       ChunkWriter& writer) {
  while (!resume_from.path().empty() && !files.empty() &&
         files[0].path() != resume_from.path()) {
    files.remove_prefix(1);
  }
  uint64_t from = resume_from.offset();
  if (files.empty() || from > files[0].size_bytes()) {
    return Error(reason::kRangeOutOfBounds, "resume_from names offset ", from,
                 " of ", Quote(resume_from.path()),
                 ", which this stream does not have; give the end of the last "
                 "chunk received");
  }
  for (const OutputFile& file : files)
    AnnounceFile(file, &file == files.data() ? from : 0, writer);
  for (const OutputFile& file : files)
    RETURN_IF_ERROR(SendFile(file, std::exchange(from, 0), writer));
  return writer.Finish();
}

std::vector<std::string> FirstWarnings(absl::Span<const std::string> warnings) {
  constexpr size_t kMost = 100;
  std::vector<std::string> first;
  for (const std::string& warning : warnings.subspan(0, kMost))
    first.push_back(Abbreviate(warning, 2 * kKiB));
  if (warnings.size() > kMost)
    first.push_back(
        absl::StrCat("and ", warnings.size() - kMost, " more warnings"));
  return first;
}

}  // namespace loadstone
