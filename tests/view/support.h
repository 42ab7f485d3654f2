#ifndef LOADSTONE_TESTS_VIEW_SUPPORT_H_
#define LOADSTONE_TESTS_VIEW_SUPPORT_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/view/view.h"

namespace loadstone {

// Tensors of zeros from a line such as "a:2x3 b:4:I64 c d:? e:". The defaults
// are one element and F32; `?` is unsupported and an empty shape a scalar.
Checkpoint MakeCheckpoint(absl::string_view line);

// A view of steps in protobuf's text format, such as "renumber {}".
v1::View MakeView(const std::vector<std::string>& steps);

absl::StatusOr<ResolvedView> Resolve(absl::string_view line,
                                     const std::vector<std::string>& steps,
                                     const Limits& limits = {});

// The view's tensors and then its unsupported ones, as MakeCheckpoint() reads.
std::string LineOf(const ResolvedView& view);

}  // namespace loadstone

#endif  // LOADSTONE_TESTS_VIEW_SUPPORT_H_
