#ifndef LOADSTONE_CORE_SOURCES_S3_SOURCE_H_
#define LOADSTONE_CORE_SOURCES_S3_SOURCE_H_

#include <memory>

#include "core/remote/blocks/remote_files.h"
#include "core/remote/s3/s3_client.h"
#include "core/sources/allow_list.h"
#include "core/sources/cached_models.h"
#include "core/store/model_names.h"

namespace loadstone {

// The bucket of `path` as a folder. Its files are pinned to the ETags that they
// have when they are opened. It must not outlive `files`, `cached` or
// `allowed`.
ResolvedModel ResolveInBucket(const S3Path& path,
                              std::shared_ptr<S3Client> client,
                              RemoteFiles& files, CachedModels& cached,
                              const AllowList& allowed);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_SOURCES_S3_SOURCE_H_
