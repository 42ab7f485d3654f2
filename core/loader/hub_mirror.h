#ifndef LOADSTONE_CORE_LOADER_HUB_MIRROR_H_
#define LOADSTONE_CORE_LOADER_HUB_MIRROR_H_

#include <memory>

#include "absl/status/statusor.h"
#include "core/folder/model_folder.h"
#include "core/loader/lookup.h"

namespace loadstone {

// The files at or below `source`'s path in a repository of the hub, with the
// hub's own commit, ETags and bytes. A folder whose weights are only pickled
// has them as safetensors too, if they convert without any warning.
absl::StatusOr<std::shared_ptr<const ModelFolder>> MirrorHubRepository(
    Lookup& lookup, const Source& source, const Context& context);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_LOADER_HUB_MIRROR_H_
