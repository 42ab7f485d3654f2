#ifndef LOADSTONE_CORE_STORE_BACKEND_H_
#define LOADSTONE_CORE_STORE_BACKEND_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "core/base/context.h"
#include "core/base/limits.h"
#include "core/io/byte_file.h"
#include "core/store/staged_file.h"

namespace loadstone {

struct StoredObject {
  // Its key's last segment.
  std::string name;
  uint64_t size = 0;
  // By the backend's clock.
  absl::Time modified;
};

// The most that Get() returns.
inline constexpr uint64_t kMaxSmallObjectBytes = 64 * kMiB;

// Objects by key, with no more than an object store promises: each write is
// atomic, and is seen by every read or listing that starts after it returns.
// Thread-safe.
class StoreBackend {
 public:
  // Returns whether to go on.
  using Visitor = std::function<bool(const StoredObject&)>;

  virtual ~StoreBackend() = default;

  // Whether other servers may be using this backend. If not, it also promises
  // that an open file stays readable after its object is deleted.
  virtual bool shared() const = 0;
  // A local folder for this server's unfinished uploads, empty at the start.
  virtual const std::string& staging_folder() const = 0;

  // These two are durable when they return. PutFile() may move the file away.
  virtual absl::Status Put(const std::string& key, absl::string_view bytes,
                           const Context& context) = 0;
  virtual absl::Status PutFile(const std::string& key, const StagedFile& file,
                               const Context& context) = 0;
  // Makes an empty object that need not survive a crash.
  virtual absl::Status Touch(const std::string& key,
                             const Context& context) = 0;
  // Durable. It is no error if there is no such object.
  virtual absl::Status Delete(const std::string& key,
                              const Context& context) = 0;

  // These two give nothing if there is no such object.
  virtual absl::StatusOr<std::optional<std::string>> Get(
      const std::string& key, const Context& context) = 0;
  virtual absl::StatusOr<std::optional<StoredObject>> Stat(
      const std::string& key, const Context& context) = 0;

  // Visits, in order, the objects directly in `folder` (which ends in a slash)
  // whose names come after `after`.
  virtual absl::Status List(const std::string& folder, const std::string& after,
                            const Visitor& visit, const Context& context) = 0;

  // Opens an object that has `size` bytes and never changes. Cheap.
  // MODEL_NOT_FOUND or DATA_CORRUPTED, now or on reading, if it is not so.
  virtual absl::StatusOr<FilePtr> Open(const std::string& key,
                                       uint64_t size) = 0;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_STORE_BACKEND_H_
