#include "core/sources/model_record.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "core/base/digest.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/io/descriptor.h"
#include "core/io/folder.h"

namespace loadstone {
namespace {

// A record is fields that each end in a NUL, and then the CRC-32C of those in
// decimal. The fields are the model, commit, source and count of files; six for
// each file; and one for each note.
constexpr size_t kRecordFields = 4;
constexpr size_t kFieldsPerFile = 6;

}  // namespace

std::string ModelRecord::Version() const {
  if (!commit.empty()) return commit;
  // A bucket may give any bytes as an ETag.
  if (files.size() == 1) return Printable(files.begin()->second.etag);
  Sha256 hash;
  for (const auto& [name, file] : files) {
    hash.UpdateField(name);
    hash.UpdateField(file.etag);
  }
  return hash.Hex().substr(0, 32);
}

bool ModelRecord::IsPinned() const {
  return absl::c_any_of(files,
                        [](const auto& file) { return file.second.pinned; });
}

std::string SerializeRecord(const ModelRecord& record) {
  std::string bytes;
  const auto add = [&bytes](const auto&... fields) {
    ((bytes += absl::StrCat(fields), bytes += '\0'), ...);
  };
  add(record.model, record.commit, record.source, record.files.size());
  for (const auto& [name, file] : record.files) {
    add(name, file.key, file.identity, file.etag, file.size,
        file.pinned ? "pinned" : "");
  }
  for (const std::string& note : record.notes) add(note);
  return absl::StrCat(bytes, Crc32c(bytes));
}

std::optional<ModelRecord> ParseRecord(absl::string_view bytes) {
  std::vector<std::string> fields = absl::StrSplit(bytes, '\0');
  if (fields.size() <= kRecordFields) return std::nullopt;
  bytes.remove_suffix(fields.back().size());
  if (fields.back() != absl::StrCat(Crc32c(bytes))) return std::nullopt;
  fields.pop_back();
  ModelRecord record = {fields[0], fields[1], fields[2]};
  size_t count = 0;
  if (!absl::SimpleAtoi(fields[3], &count) ||
      count > (fields.size() - kRecordFields) / kFieldsPerFile) {
    return std::nullopt;
  }
  auto field = fields.begin() + kRecordFields;
  for (; count > 0; --count, field += kFieldsPerFile) {
    ModelRecord::File& file = record.files[field[0]];
    file = {field[1], field[2], field[3], 0, !field[5].empty()};
    if (!absl::SimpleAtoi(field[4], &file.size)) return std::nullopt;
  }
  record.notes.insert(field, fields.end());
  return record;
}

absl::Status WriteRecordFile(const std::string& path, absl::string_view bytes,
                             bool durable) {
  constexpr char kAction[] = "write the disk cache's record of a model";
  const std::string draft = path + ".new";
  const Descriptor file(
      open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  if (!file.valid()) return SystemError(errno, kAction);
  RETURN_IF_ERROR(file.WriteAt(0, bytes));
  if ((durable && fsync(file.get()) != 0) ||
      rename(draft.c_str(), path.c_str()) != 0) {
    return SystemError(errno, kAction);
  }
  if (!durable) return absl::OkStatus();
  const Descriptor folder(open(std::string(ParentPath(path)).c_str(),
                               O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  return folder.valid() && fsync(folder.get()) == 0
             ? absl::OkStatus()
             : SystemError(errno, kAction);
}

}  // namespace loadstone
