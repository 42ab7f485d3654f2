#ifndef LOADSTONE_CORE_BASE_LIMITS_H_
#define LOADSTONE_CORE_BASE_LIMITS_H_

#include <cstdint>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace loadstone {

inline constexpr uint64_t kKiB = uint64_t{1} << 10;
inline constexpr uint64_t kMiB = uint64_t{1} << 20;
inline constexpr uint64_t kGiB = uint64_t{1} << 30;
inline constexpr uint64_t kTiB = uint64_t{1} << 40;

// An upper bound on input. `name` is also the server flag that sets it.
struct Limit {
  const char* name;
  uint64_t value;

  // LIMIT_EXCEEDED if `actual` is over the limit. `what` names the quantity,
  // such as "the header's size".
  absl::Status Check(uint64_t actual, absl::string_view what) const {
    return actual <= value ? absl::OkStatus() : Exceeded(actual, what);
  }
  absl::Status Exceeded(uint64_t actual, absl::string_view what) const;
};

// The bounds on what one model or request may ask for; see docs/limits.md.
struct Limits {
  // Of the structure that a reader holds in memory: a safetensors header, a
  // pickle, a zip directory, a shard index, an ONNX graph without its weights.
  Limit header_bytes{"max-header-bytes", 256 * kMiB};
  // Of containers, subgraphs and function calls. Fixed: it guards the stack.
  Limit nesting_depth{"max-nesting-depth", 100};
  // Opcodes run plus objects visited.
  Limit pickle_work{"max-pickle-work", 30'000'000};
  // Of one file's deflated entries together.
  Limit inflated_bytes{"max-inflated-bytes", 64 * kGiB};
  // Of a tensor that is larger than the bytes that store it.
  Limit broadcast_bytes{"max-broadcast-bytes", 16 * kGiB};
  Limit tensors{"max-tensors", 2'000'000};
  Limit rank{"max-rank", 64};
  // Of one model.
  Limit files{"max-files", 10'000};
  Limit name_bytes{"max-name-bytes", 4096};
  Limit steps{"max-steps", 1024};
  // Tensor operations that all the steps of one view make.
  Limit view_work{"max-view-work", 4'000'000};
  // Of one tensor's stored names together. Fixed: its info must fit a message.
  Limit source_name_bytes{"max-source-name-bytes", kMiB};
  // After functions are inlined.
  Limit graph_nodes{"max-graph-nodes", 2'000'000};
  Limit upload_bytes{"max-upload-bytes", kTiB};
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_BASE_LIMITS_H_
