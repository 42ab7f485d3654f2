#include "core/sources/model_use.h"

#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/io/folder.h"

namespace loadstone {

ModelUse::~ModelUse() {
  const std::string folder = absl::StrCat(
      record_.files.contains(record_.model) ? ParentPath(record_.model)
                                            : absl::string_view(record_.model),
      "/");
  // Two models of one bucket or commit are opened through the first one's
  // folder. The other's files are listed under their own names.
  for (auto file = record_.files.begin(); file != record_.files.end();) {
    if (file->first.starts_with(folder)) {
      ++file;
      continue;
    }
    models_.NoteUse(
        {file->first, record_.commit, record_.source, {*file}, record_.notes});
    file = record_.files.erase(file);
  }
  if (!record_.files.empty()) models_.NoteUse(std::move(record_));
}

void ModelUse::AddFile(const std::string& name, const RemoteObject& object,
                       const std::string& etag) {
  ModelRecord::File file = {object.CacheKey(), object.identity, etag,
                            object.size};
  const absl::MutexLock lock(&mutex_);
  record_.files.insert_or_assign(name, std::move(file));
}

void ModelUse::AddNote(std::string key) {
  const absl::MutexLock lock(&mutex_);
  record_.notes.insert(std::move(key));
}

}  // namespace loadstone
