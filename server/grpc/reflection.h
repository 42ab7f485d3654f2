#ifndef LOADSTONE_SERVER_GRPC_REFLECTION_H_
#define LOADSTONE_SERVER_GRPC_REFLECTION_H_

#include <string>

#include "absl/types/span.h"
#include "grpc/reflection/v1alpha/reflection.pb.h"

namespace loadstone {

// Answers one message of gRPC's reflection protocol from the descriptors that
// are linked into this program. `services` are the full names of those served.
grpc::reflection::v1alpha::ServerReflectionResponse Reflect(
    const grpc::reflection::v1alpha::ServerReflectionRequest& request,
    absl::Span<const std::string> services);

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_GRPC_REFLECTION_H_
