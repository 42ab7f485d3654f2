#include "core/codegen/burn/emitters/integer_casts.h"

#include "absl/algorithm/container.h"
#include "absl/strings/string_view.h"

namespace loadstone::burn {

namespace {

// A converter leaves one cast from F16 to F16 for each `.float()` in a row.
constexpr int kMaxCastsInARow = 8;

// Whether ONNX Runtime runs `node` on F16 itself. Most such operators only move
// elements.
bool RunsOnHalves(const graph::Node& node) {
  constexpr absl::string_view kOperators[] = {
      "Cast",      "CastLike", "Clip",    "Compress",       "Concat",
      "Expand",    "Flatten",  "Gather",  "GatherElements", "GatherND",
      "Identity",  "Mod",      "Reshape", "Round",          "ScatterElements",
      "ScatterND", "Slice",    "Split",   "Squeeze",        "Tile",
      "Transpose", "Unsqueeze"};
  return absl::c_linear_search(kOperators, node.op());
}

bool IsF16(const Translator& translator, graph::ValueId value) {
  return translator.model().TypeOf(value).dtype == DATA_TYPE_F16;
}

// What `value` was before the casts to F16 that give it.
graph::ValueId BeforeCastsToHalf(const Translator& translator,
                                 graph::ValueId value) {
  for (int i = 0; i < kMaxCastsInARow && IsF16(translator, value); ++i) {
    const graph::Node* cast = translator.ProducerOf(value);
    if (!cast || (cast->op() != "Cast" && cast->op() != "CastLike")) break;
    value = cast->input(0);
  }
  return value;
}

}  // namespace

bool RoundsIntegers(const Translator& translator, const graph::Node& reader,
                    graph::ValueId value) {
  return RunsOnHalves(reader) &&
         IsInteger(translator.model()
                       .TypeOf(BeforeCastsToHalf(translator, value))
                       .dtype);
}

bool IsTruncatedUnrounded(const Translator& translator, graph::ValueId value) {
  const graph::ValueId made = BeforeCastsToHalf(translator, value);
  const graph::Node* source = translator.ProducerOf(made);
  return source && !RunsOnHalves(*source) && IsF16(translator, made) &&
         translator.UseCount(made) == 1 && translator.UseCount(value) == 1;
}

}  // namespace loadstone::burn
