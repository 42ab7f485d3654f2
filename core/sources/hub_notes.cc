#include "core/sources/hub_notes.h"

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/base/digest.h"
#include "core/base/limits.h"
#include "core/base/status.h"

namespace loadstone {
namespace {

// The kinds of note, and what they hold. They outlive the server on the disk.
constexpr char kCommitNote[] = "commit";    // A branch's last known commit.
constexpr char kRefusedNote[] = "refused";  // That word and the path, or empty.
constexpr char kFileNote[] = "file";        // "SIZE ETAG", or empty if missing.
constexpr char kPathsNote[] = "paths";      // Every path, each ended by a NUL.
// Every path and its "SIZE ETAG" (empty if unknown), each ended by a NUL. It
// replaces the note of paths, which is only read.
constexpr char kFilesNote[] = "files";

constexpr uint64_t kMaxNoteBytes = 8 * kMiB;

std::string FormatFile(const std::optional<HubFile>& file) {
  return file ? absl::StrCat(file->size, " ", file->etag) : "";
}

std::optional<HubFile> ParseFile(absl::string_view text) {
  const std::pair<absl::string_view, std::string> words =
      absl::StrSplit(text, absl::MaxSplits(' ', 1));
  HubFile file = {.etag = words.second};
  if (!absl::SimpleAtoi(words.first, &file.size)) return std::nullopt;
  return file;
}

}  // namespace

std::optional<std::string> HubNotes::LastCommit(const HubPath& name) {
  std::optional<std::string> commit = Recall(Key(kCommitNote, name.top()));
  // Read last, so that a refusal is never evicted before the commits it hides.
  const bool refused =
      !Recall(Key(kRefusedNote, {name.repo})).value_or("").empty();
  if (refused || !IsCommit(commit.value_or(""))) return std::nullopt;
  return commit;
}

void HubNotes::SetLastCommit(const HubPath& name, const std::string& commit) {
  const std::string key = Key(kCommitNote, name.top());
  if (!commit.empty() || Recall(key)) Note(key, commit);
}

void HubNotes::SetRefused(const HubPath& subject) {
  Note(Key(kRefusedNote, {subject.repo}), kRefusedNote + subject.path);
}

void HubNotes::SetAnswered(const HubPath& subject) {
  const std::string key = Key(kRefusedNote, {subject.repo});
  const std::optional<std::string> note = Recall(key);
  if (note && (subject.path.empty() || *note == kRefusedNote + subject.path))
    Note(key, "");
}

std::optional<std::optional<HubFile>> HubNotes::File(const HubPath& name) {
  const std::optional<std::string> note = Recall(Key(kFileNote, name));
  if (!note) return std::nullopt;
  return std::make_optional(ParseFile(*note));
}

void HubNotes::SetFile(const HubPath& name,
                       const std::optional<HubFile>& file) {
  Note(Key(kFileNote, name), FormatFile(file));
}

absl::StatusOr<std::optional<HubFiles>> HubNotes::Files(
    const HubPath& name, const ReserveMemory& reserve) {
  // What a file takes in a map and among the fields, beside its text.
  constexpr uint64_t kBytesPerField = 96;
  std::optional<std::string> note = Recall(Key(kFilesNote, name.top()));
  const size_t fields_per_file = note ? 2 : 1;
  if (!note) note = Recall(Key(kPathsNote, name.top()));
  if (!note) return std::nullopt;
  RETURN_IF_ERROR(
      reserve(2 * note->size() + kBytesPerField * absl::c_count(*note, '\0')));
  const std::vector<absl::string_view> fields = absl::StrSplit(*note, '\0');
  HubFiles files;
  for (size_t i = 0; i + fields_per_file < fields.size();
       i += fields_per_file) {
    files.emplace(fields[i],
                  ParseFile(fields_per_file == 2 ? fields[i + 1] : ""));
  }
  return files;
}

void HubNotes::SetFiles(const HubPath& name, const HubFiles& files) {
  std::string note;
  for (const auto& [path, file] : files) {
    note.append(path) += '\0';
    note.append(FormatFile(file)) += '\0';
  }
  Note(Key(kFilesNote, name.top()), note);
}

std::string HubNotes::Key(const char* kind, const HubPath& subject) const {
  return Sha256Hex(absl::StrCat(kind, " ", endpoint_, " ", subject.url()));
}

std::vector<std::string> HubNotes::KeysOfRevision(
    const HubPath& name, const std::string& commit) const {
  std::vector<std::string> keys = {Key(kFilesNote, {name.repo, commit}),
                                   Key(kPathsNote, {name.repo, commit}),
                                   Key(kRefusedNote, {name.repo})};
  if (!name.is_pinned()) keys.push_back(Key(kCommitNote, name.top()));
  return keys;
}

std::string HubNotes::KeyOfFile(const HubPath& name) const {
  return Key(kFileNote, name);
}

std::optional<std::string> HubNotes::Recall(const std::string& key) {
  std::string text;
  // The disk first, so that notes in use are not the next to be evicted.
  if (disk_->GetNote(key, text)) return text;
  const absl::MutexLock lock(&mutex_);
  const auto found = notes_.find(key);
  if (found == notes_.end()) return std::nullopt;
  disk_->PutNote(key, found->second);
  return found->second;
}

void HubNotes::Note(const std::string& key, const std::string& text) {
  const absl::MutexLock lock(&mutex_);
  if (std::string old; !disk_->GetNote(key, old) || old != text) {
    disk_->PutNote(key, text);
  }
  if (const auto old = notes_.extract(key))
    note_bytes_ -= key.size() + old.mapped().size();
  if (text.size() > kMaxNoteBytes) return;
  if (note_bytes_ + text.size() > kMaxNoteBytes) {
    notes_.clear();
    note_bytes_ = 0;
  }
  notes_.emplace(key, text);
  note_bytes_ += key.size() + text.size();
}

}  // namespace loadstone
