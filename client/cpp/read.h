#ifndef LOADSTONE_CLIENT_CPP_READ_H_
#define LOADSTONE_CLIENT_CPP_READ_H_

#include "absl/status/status.h"
#include "client/cpp/cluster.h"
#include "loadstone/tensors.h"

namespace loadstone::client {

// Fails if `manifest`'s view cannot be read because the model does not fit it.
// With `whole`, also fails if any of its tensors is unsupported.
absl::Status CheckReadable(Cluster& cluster, const Manifest& manifest,
                           bool whole, const CallOptions& call);

}  // namespace loadstone::client

#endif  // LOADSTONE_CLIENT_CPP_READ_H_
