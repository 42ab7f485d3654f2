#ifndef LOADSTONE_CORE_VIEW_ENCODED_WEIGHTS_H_
#define LOADSTONE_CORE_VIEW_ENCODED_WEIGHTS_H_

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "core/view/workspace.h"

namespace loadstone::view {

// Where the parts of a quantised weight are among a workspace's entries.
struct EncodedWeight {
  size_t codes() const { return *places[0]; }

  // For each part of the codes' encoding, its position, if it is in the view.
  std::vector<std::optional<size_t>> places;
  // The encoding's refusal, or that a step has changed a part on its own.
  std::string refusal;
  // Whether a companion that decoding takes has been left out.
  bool is_incomplete = false;
};

std::vector<EncodedWeight> FindEncodedWeights(Workspace& workspace);

// The weight's encoding with the names that its parts now have, and without the
// optional parts that were left out.
Encoding CurrentEncoding(const EncodedWeight& weight,
                         const std::vector<Entry>& entries);

// Makes each encoding describe the view's result, and hold nothing besides.
void SettleEncodings(Workspace& workspace);

// The name that `part` of `encoding` has if the plain weight is `plain_name`.
std::string PartName(const Encoding& encoding, size_t part,
                     absl::string_view plain_name);

}  // namespace loadstone::view

#endif  // LOADSTONE_CORE_VIEW_ENCODED_WEIGHTS_H_
