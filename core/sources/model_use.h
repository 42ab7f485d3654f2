#ifndef LOADSTONE_CORE_SOURCES_MODEL_USE_H_
#define LOADSTONE_CORE_SOURCES_MODEL_USE_H_

#include <string>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "core/remote/blocks/remote_files.h"
#include "core/sources/cached_models.h"
#include "core/sources/model_record.h"

namespace loadstone {

// Collects what one call opens of a remote model. Only all its files together
// tell a model's version, so CachedModels hears of them when this is destroyed.
// Thread-safe.
class ModelUse {
 public:
  // `models` must outlive this. `record` has no files yet.
  ModelUse(CachedModels& models, ModelRecord record)
      : models_(models), record_(std::move(record)) {}
  ModelUse(const ModelUse&) = delete;
  ModelUse& operator=(const ModelUse&) = delete;
  ~ModelUse();

  // `name` is the file's own as a model, without a revision.
  void AddFile(const std::string& name, const RemoteObject& object,
               const std::string& etag);
  void AddNote(std::string key);

 private:
  CachedModels& models_;
  absl::Mutex mutex_;
  ModelRecord record_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_SOURCES_MODEL_USE_H_
