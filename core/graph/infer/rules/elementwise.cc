#include <cstddef>
#include <limits>

#include "core/graph/infer/rules/arithmetic.h"
#include "core/graph/infer/rules/fold.h"
#include "core/graph/infer/rules/rules.h"

namespace loadstone::graph::ops {
namespace {

using Operands = absl::Span<const Element>;
using UnaryFunction = Element (*)(const Element&);
using BinaryFunction = Element (*)(const Element&, const Element&);

constexpr size_t kAll = std::numeric_limits<size_t>::max();

// Runtimes may carry 16-bit floats from node to node at a higher precision.
bool IsExact(DataType dtype) {
  return IsIntegral(dtype) || dtype == DATA_TYPE_F32 || dtype == DATA_TYPE_F64;
}

template <UnaryFunction kFunction>
void Unary(Site& site) {
  KeepShape(site);
  if (!IsExact(site.dtype(0))) return;
  FoldElementwise(site, [](Operands x) { return kFunction(x[0]); });
}

void Predicate(Site& site) {
  site.output() = Fact::Tensor(DATA_TYPE_BOOL, site.input(0).dims);
}

void Broadcasting(Site& site) {
  site.output() =
      Fact::Tensor(site.SharedType(0, kAll), site.BroadcastInputs(kAll));
}

void FoldPairwise(Site& site, BinaryFunction function) {
  if (!IsExact(site.dtype(0))) return;
  FoldElementwise(site, [&](Operands x) {
    Element result = x[0];
    for (const Element& next : x.subspan(1)) result = function(result, next);
    return result;
  });
}

template <BinaryFunction kFunction>
void Arithmetic(Site& site) {
  Broadcasting(site);
  FoldPairwise(site, kFunction);
}

template <BinaryFunction kFunction>
void Comparison(Site& site) {
  Broadcasting(site);
  site.output().dtype = DATA_TYPE_BOOL;
  FoldPairwise(site, kFunction);
}

void Mod(Site& site) {
  Broadcasting(site);
  FoldPairwise(site,
               site.Flag("fmod") ? arithmetic::Remainder : arithmetic::Modulo);
}

// The second input may have a type of its own.
void WithParameter(Site& site) { site.output().dims = site.BroadcastInputs(1); }

void Where(Site& site) {
  site.output() = Fact::Tensor(site.SharedType(1, 2), site.BroadcastInputs(2));
  if (site.input_count() != 3) return;
  FoldElementwise(
      site, [](Operands x) { return arithmetic::Select(x[0], x[1], x[2]); });
}

void Clip(Site& site) {
  KeepShape(site);
  site.SharedType(0, 2);
  const Fact& data = site.input(0);
  if (!IsExact(data.dtype) || (!data.constant && !data.elements)) return;
  const ElementsPtr elements = site.Contents(0);
  const ElementsPtr low = site.Contents(1);
  const ElementsPtr high = site.Contents(2);
  const auto usable = [&](size_t i, const ElementsPtr& limit) {
    // An absent limit is the largest finite number, which infinities pass.
    return site.Has(i) ? limit && limit->size() == 1 : !IsFloat(data.dtype);
  };
  if (!elements || !usable(1, low) || !usable(2, high)) return;
  FoldEach(site, [&](int64_t i) {
    Element result = (*elements)[i];
    if (low) result = arithmetic::Greatest(result, low->front());
    return high ? arithmetic::Least(result, high->front()) : result;
  });
}

void Identity(Site& site) {
  site.output() = site.input(0).WithoutContents();
  FoldReshape(site);
}

void CastTo(Site& site, DataType dtype) {
  const Fact& source = site.input(0);
  if (dtype == source.dtype && dtype != DATA_TYPE_UNSPECIFIED) {
    return Identity(site);
  }
  site.output() = Fact::Tensor(dtype, source.dims);
  if (!IsComputable(dtype) || (!source.constant && !source.elements)) return;
  if (const ElementsPtr elements = site.Contents(0)) {
    FoldEach(site, [&](int64_t i) {
      return arithmetic::Convert((*elements)[i], dtype);
    });
  }
}

DataType TargetType(Site& site) {
  const DataType dtype = site.TypeAttribute("to", DATA_TYPE_UNSPECIFIED);
  if (dtype == DATA_TYPE_UNSPECIFIED) site.Fail("'to' names no element type");
  return dtype;
}

void Cast(Site& site) { CastTo(site, TargetType(site)); }

void CastLike(Site& site) { CastTo(site, site.dtype(1)); }

void BitCast(Site& site) {
  const DataType dtype = TargetType(site);
  site.output() = Fact::Tensor(dtype, site.input(0).dims);
  if (site.dtype(0) != DATA_TYPE_UNSPECIFIED &&
      BitWidth(site.dtype(0)) != BitWidth(dtype)) {
    site.Fail(DataTypeName(site.dtype(0)), " and ", DataTypeName(dtype),
              " differ in width");
  }
}

}  // namespace

Rules ElementwiseRules() {
  Rules rules = {
      {"Abs", Unary<arithmetic::Absolute>},
      {"Add", Arithmetic<arithmetic::Add>},
      {"And", Comparison<arithmetic::And>},
      {"BitCast", BitCast},
      {"BitShift", Broadcasting},
      {"BitwiseAnd", Broadcasting},
      {"BitwiseOr", Broadcasting},
      {"BitwiseXor", Broadcasting},
      {"Cast", Cast},
      {"CastLike", CastLike},
      {"Ceil", Unary<arithmetic::Ceil>},
      {"Clip", Clip},
      {"Div", Arithmetic<arithmetic::Divide>},
      {"Equal", Comparison<arithmetic::Equal>},
      {"Floor", Unary<arithmetic::Floor>},
      {"GeGLU", Broadcasting},
      {"Greater", Comparison<arithmetic::Greater>},
      {"GreaterOrEqual", Comparison<arithmetic::GreaterOrEqual>},
      {.op_type = "Identity", .apply = Identity, .takes_containers = true},
      {"IsInf", Predicate},
      {"IsNaN", Predicate},
      {"Less", Comparison<arithmetic::Less>},
      {"LessOrEqual", Comparison<arithmetic::LessOrEqual>},
      {"Max", Arithmetic<arithmetic::Greatest>},
      {"Mean", Broadcasting},
      {"Min", Arithmetic<arithmetic::Least>},
      {"Mod", Mod},
      {"Mul", Arithmetic<arithmetic::Multiply>},
      {"Neg", Unary<arithmetic::Negate>},
      {"Not", Unary<arithmetic::Not>},
      {"Or", Comparison<arithmetic::Or>},
      {"Pow", WithParameter},
      {"PRelu", WithParameter},
      {"Reciprocal", Unary<arithmetic::Reciprocal>},
      {"RegexFullMatch", Predicate},
      {"Relu", Unary<arithmetic::Rectify>},
      {"Sqrt", Unary<arithmetic::SquareRoot>},
      {"StringConcat", Broadcasting},
      {"Sub", Arithmetic<arithmetic::Subtract>},
      {"Sum", Broadcasting},
      {"SwiGLU", Broadcasting},
      {"Where", Where},
      {"Xor", Comparison<arithmetic::Xor>},
  };
  for (const char* op_type :
       {"Acos",        "Acosh",          "Asin",       "Asinh",
        "Atan",        "Atanh",          "BitwiseNot", "Celu",
        "Cos",         "Cosh",           "Elu",        "Erf",
        "Exp",         "Expm1",          "Log1p",      "Gelu",
        "HardSigmoid", "HardSwish",      "LeakyRelu",  "Log",
        "Mish",        "Round",          "Selu",       "Shrink",
        "Sigmoid",     "Sign",           "Sin",        "Sinh",
        "Softplus",    "Softsign",       "Swish",      "Tan",
        "Tanh",        "ThresholdedRelu"}) {
    rules.push_back({op_type, KeepShape});
  }
  return rules;
}

}  // namespace loadstone::graph::ops
