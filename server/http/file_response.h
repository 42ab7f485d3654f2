#ifndef LOADSTONE_SERVER_HTTP_FILE_RESPONSE_H_
#define LOADSTONE_SERVER_HTTP_FILE_RESPONSE_H_

#include <cstdint>
#include <memory>

#include "absl/strings/string_view.h"
#include "core/folder/model_folder.h"
#include "server/http/message.h"

namespace loadstone::http {

// What a Range header selects of a file.
struct ByteRange {
  enum class Kind { kWhole, kPart, kUnsatisfiable };

  Kind kind = Kind::kWhole;
  // Always within the file.
  uint64_t offset = 0;
  uint64_t length = 0;
};

// Takes one range of bytes, cut to `size`. As RFC 9110 allows, a header that is
// malformed or has several ranges selects the whole file.
ByteRange ParseRange(absl::string_view header, uint64_t size);

// Answers a GET or HEAD for a file of `folder`, honouring Range, If-Range,
// If-Match and If-None-Match. The response keeps the folder alive.
Response FileResponse(const Request& request,
                      const std::shared_ptr<const ModelFolder>& folder,
                      size_t index);

}  // namespace loadstone::http

#endif  // LOADSTONE_SERVER_HTTP_FILE_RESPONSE_H_
