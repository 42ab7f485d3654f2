#ifndef LOADSTONE_CORE_STORE_UPLOAD_H_
#define LOADSTONE_CORE_STORE_UPLOAD_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "core/base/context.h"
#include "core/store/model_names.h"

namespace loadstone {

// The fields of an upload's first message.
struct UploadSpec {
  std::string upload_id;
  uint64_t offset = 0;
  std::string sha256;
  std::optional<uint64_t> size_bytes;
};

// One stream's lease on an upload; a newer stream with the same upload id takes
// the lease over. Calls block, must not overlap, and must stop at the first
// error. Dropping it unfinished keeps the bytes for a later stream if there is
// an upload id, and otherwise discards them. It must not outlive its store.
class Upload {
 public:
  virtual ~Upload() = default;

  // If so, call Finish() without waiting for data.
  virtual bool already_stored() const = 0;

  // UPLOAD_SUPERSEDED, UPLOAD_SIZE_MISMATCH, LIMIT_EXCEEDED, STORE_FULL.
  virtual absl::Status Append(std::string data, const Context& context) = 0;

  // Makes the file durable and visible. Call it only if the client ended its
  // stream in good order. Also DIGEST_MISMATCH.
  virtual absl::StatusOr<ListedModel> Finish(const Context& context) = 0;

  // The whole file's CRC-32C once Finish() has succeeded, unless it was
  // already_stored().
  virtual std::optional<uint32_t> crc32c() const = 0;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_STORE_UPLOAD_H_
