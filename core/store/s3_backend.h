#ifndef LOADSTONE_CORE_STORE_S3_BACKEND_H_
#define LOADSTONE_CORE_STORE_S3_BACKEND_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/remote/blocks/remote_files.h"
#include "core/remote/s3/s3_client.h"
#include "core/store/backend.h"

namespace loadstone {

// Keeps objects under `place`, and reads blobs through `files`, which must
// outlive the result. `staging_folder` must be this server's alone.
absl::StatusOr<std::unique_ptr<StoreBackend>> OpenS3Backend(
    std::shared_ptr<S3Client> client, const S3Path& place, RemoteFiles& files,
    const std::string& staging_folder);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_STORE_S3_BACKEND_H_
