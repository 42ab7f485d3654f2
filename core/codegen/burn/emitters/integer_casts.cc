#include "core/codegen/burn/emitters/integer_casts.h"

#include "absl/algorithm/container.h"
#include "absl/strings/string_view.h"

namespace loadstone::burn {

namespace {

// A converter leaves one cast from F16 to F16 for each `.float()` in a row.
constexpr int kMaxCastsInARow = 8;

bool IsArithmetic(const graph::Node& node) {
  constexpr absl::string_view kOperators[] = {
      "Add", "Cos",    "Div", "Einsum", "Exp", "Gemm", "Linear",
      "Log", "MatMul", "Mul", "Pow",    "Sin", "Sqrt", "Sub"};
  return absl::c_linear_search(kOperators, node.op());
}

}  // namespace

bool RoundsIntegers(const Translator& translator, const graph::Node& reader,
                    graph::ValueId value) {
  if (IsArithmetic(reader) || reader.op() == "Shape") return false;
  const auto type_of = [&](graph::ValueId each) {
    return translator.model().TypeOf(each).dtype;
  };
  for (int i = 0; i < kMaxCastsInARow && type_of(value) == DATA_TYPE_F16; ++i) {
    const graph::Node* cast = translator.ProducerOf(value);
    if (!cast || (cast->op() != "Cast" && cast->op() != "CastLike")) break;
    value = cast->input(0);
  }
  return IsInteger(type_of(value));
}

bool IsTruncatedUnrounded(const Translator& translator, graph::ValueId value) {
  const graph::Node* source = translator.ProducerOf(value);
  return source && IsArithmetic(*source) && translator.UseCount(value) == 1;
}

}  // namespace loadstone::burn
