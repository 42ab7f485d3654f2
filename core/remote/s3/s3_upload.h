#ifndef LOADSTONE_CORE_REMOTE_S3_S3_UPLOAD_H_
#define LOADSTONE_CORE_REMOTE_S3_S3_UPLOAD_H_

#include <cstdint>

#include "absl/status/status.h"
#include "core/base/context.h"
#include "core/io/descriptor.h"
#include "core/remote/s3/s3_client.h"

namespace loadstone {

// Sends a file of `size` bytes, a large one in parallel parts. S3 checks each
// part against its hash, and shows the object only once it is whole.
absl::Status UploadToS3(S3Client& client, const S3Path& path,
                        const Descriptor& file, uint64_t size,
                        const Context& context);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_REMOTE_S3_S3_UPLOAD_H_
