#ifndef LOADSTONE_CORE_VIEW_LORA_TARGETS_H_
#define LOADSTONE_CORE_VIEW_LORA_TARGETS_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/view/lora/adapter.h"
#include "core/view/lora/places.h"
#include "core/view/lora/ties.h"
#include "core/view/workspace.h"

namespace loadstone::view::lora {

// A module, and how its factors lie against the weight that they change.
struct Target {
  const Module* module;
  size_t place;
  // The name that the config's patterns are matched against.
  std::string pattern_subject;
  // The weight is this many matrices, each with factors of its own.
  int64_t experts = 1;
  int64_t rank = 0;
  // Whether a matrix is [inputs, outputs], as in a Conv1D or an embedding.
  bool is_transposed = false;
  // Whether PEFT rounds the delta to the weight's type before it adds it.
  bool rounds_delta = false;
  double scale = 1;
};

// One for each of the network's modules, complete but for its scale.
// STEP_NOT_APPLICABLE: one has no weight of plain floats that suits it.
absl::StatusOr<std::vector<Target>> FindTargets(const Network& network,
                                                const Places& places,
                                                const Ties& ties,
                                                Workspace& workspace);

}  // namespace loadstone::view::lora

#endif  // LOADSTONE_CORE_VIEW_LORA_TARGETS_H_
