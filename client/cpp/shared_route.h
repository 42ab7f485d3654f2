#ifndef LOADSTONE_CLIENT_CPP_SHARED_ROUTE_H_
#define LOADSTONE_CLIENT_CPP_SHARED_ROUTE_H_

#include "absl/status/statusor.h"
#include "client/cpp/cluster.h"
#include "loadstone/tensors.h"

namespace loadstone::client {

// Maps all of `manifest`'s tensors from a server on this host, setting
// `tensors`, `memory` and `route`.
absl::StatusOr<LoadedModel> LoadShared(Cluster& cluster,
                                       const Manifest& manifest,
                                       const CallOptions& call);

}  // namespace loadstone::client

#endif  // LOADSTONE_CLIENT_CPP_SHARED_ROUTE_H_
