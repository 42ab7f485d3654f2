#ifndef LOADSTONE_CLIENT_CPP_READ_H_
#define LOADSTONE_CLIENT_CPP_READ_H_

#include "absl/status/status.h"
#include "client/cpp/cluster.h"
#include "loadstone/tensors.h"

namespace loadstone::client {

// Why `manifest`'s view cannot be read at all or, with `whole`, in full.
absl::Status CheckReadable(Cluster& cluster, const Manifest& manifest,
                           bool whole, const CallOptions& call);

}  // namespace loadstone::client

#endif  // LOADSTONE_CLIENT_CPP_READ_H_
