#ifndef LOADSTONE_CORE_VALUES_NAME_RULES_H_
#define LOADSTONE_CORE_VALUES_NAME_RULES_H_

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "loadstone/v1/view.pb.h"

// Turns rules for single tensors into patterns, so that a generated view has a
// step for each kind of tensor and not for each layer.
namespace loadstone::values {

// Whether a segment of a dotted name is an index, such as a layer's.
bool IsNumber(absl::string_view segment);

// A pattern for `name`, without anchors, in which the first `wildcards` indices
// are groups that match any index.
std::string PatternOf(absl::string_view name, size_t wildcards);

// What to do with the tensor `name`.
struct NameRule {
  std::string name;
  std::vector<std::string> new_names;
  // Without its pattern and replacements.
  v1::Step step;
};

// The same for the tensors that `pattern`, which has no anchors, matches whole.
struct PatternRule {
  std::string pattern;
  std::vector<std::string> replacements;
  v1::Step step;
};

// Merges rules that differ only in their indices, but only where the pattern
// then matches no other of `all_names`. No two rules are for the same name. The
// result keeps their order.
std::vector<PatternRule> Generalize(const std::vector<NameRule>& rules,
                                    const std::vector<std::string>& all_names);

}  // namespace loadstone::values

#endif  // LOADSTONE_CORE_VALUES_NAME_RULES_H_
