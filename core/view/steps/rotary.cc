#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/view/steps/common.h"
#include "core/view/steps/steps.h"

namespace loadstone::view {
namespace {

absl::StatusOr<uint32_t> CountHeads(const v1::DeinterleaveRotary& step,
                                    const Workspace& workspace) {
  if ((step.heads() == 0) == step.heads_keys().empty())
    return InvalidStep("set one of `heads` and `heads_keys`");
  if (step.heads() > 0) return step.heads();
  RETURN_IF_ERROR(CheckPatternCount(step.heads_keys_size(), workspace));
  for (const std::string& key : step.heads_keys()) {
    const std::string* text = workspace.FindMetadata(key);
    if (text == nullptr) continue;
    uint32_t heads = 0;
    if (absl::SimpleAtoi(*text, &heads) && heads > 0) return heads;
    return NotApplicable("the model's metadata ", Quote(key), " is ",
                         Quote(*text), ", not a number of heads; set `heads`");
  }
  const std::vector<std::string> keys(step.heads_keys().begin(),
                                      step.heads_keys().end());
  return NotApplicable(
      "the model's metadata has none of the keys ", QuoteSome(keys),
      "; check that the view is meant for this architecture, or set `heads`");
}

absl::StatusOr<LazyTensor> Deinterleaved(const LazyTensor& tensor,
                                         int64_t heads) {
  if (tensor.rank() == 0 || tensor.shape()[0] % (2 * heads) != 0) {
    return NotApplicable("its first axis does not hold ", heads,
                         " heads of an even size; check the number of heads, "
                         "or narrow the pattern");
  }
  if (tensor.element_count() == 0) return tensor;
  const int64_t rows = tensor.shape()[0];
  const int64_t row_length = tensor.element_count() / rows;
  ASSIGN_OR_RETURN(const LazyTensor pairs,
                   tensor.Reshape({heads, rows / heads / 2, 2, row_length}));
  ASSIGN_OR_RETURN(const LazyTensor halves, pairs.Permute({0, 2, 1, 3}));
  return halves.Reshape(tensor.shape());
}

}  // namespace

absl::Status Apply(const v1::DeinterleaveRotary& step, Workspace& workspace) {
  RETURN_IF_ERROR(CheckPatternIsSet(step.pattern()));
  ASSIGN_OR_RETURN(const uint32_t heads, CountHeads(step, workspace));
  return TransformMatches(step.pattern(), workspace,
                          [heads](const LazyTensor& tensor) {
                            return Deinterleaved(tensor, heads);
                          });
}

}  // namespace loadstone::view
