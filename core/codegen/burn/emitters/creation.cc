#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "core/codegen/burn/emitters/operators.h"

namespace loadstone::burn {

namespace {

void ConstantOfShape(Emitter& e) {
  e.Accept("value");
  const Term shape = e.Numbers(0, DATA_TYPE_I64);
  DataType dtype = DATA_TYPE_F32;
  std::string value = "0";
  if (const auto* given = e.node().Find<graph::Constant>("value")) {
    dtype = given->dtype();
    const std::optional<Elements> elements =
        given->is_strings() ? std::nullopt
                            : e.translator().Read(given->tensor());
    REQUIRE(e, elements && elements->ints.size() + elements->floats.size() == 1,
            "its value must be one element of a type that Burn has");
    value = IsFloat(dtype) ? FloatLiteral(elements->floats[0], dtype)
                           : IntLiteral(elements->ints[0], dtype);
  }
  const int rank = shape.dims[0];
  e.Output(Full(Term::Of(dtype, rank),
                rank == 0 ? "[1]" : Code("$0.map(ops::extent)", shape), value));
}

void Range(Emitter& e) {
  // Elements are computed in f64, which is at least any stash type.
  e.Accept("stash_type");
  const Term start = e.Input(0, kNumber);
  const DataType native = start.is_float() ? DATA_TYPE_F64 : DATA_TYPE_I64;
  std::vector<std::string> bounds;
  for (const int input : {0, 1, 2}) {
    e.TensorLike(input, start);
    bounds.push_back(e.Number(input, native).code);
  }
  const std::string arguments = absl::StrJoin(bounds, ", ");
  e.Output(start.is_float()
               ? Term::Of(start.dtype, 1)
                     .Is("ops::float_range::<B>($0, $1, device)", arguments,
                         BurnDType(start.dtype))
               : Cast(Term::Of(native, 1).Is("ops::int_range::<B>($0, device)",
                                             arguments),
                      start.dtype));
}

void EyeLike(Emitter& e) {
  const Term x = e.Let("x", e.TensorLike(0, e.Input(0), 2));
  const DataType dtype =
      e.Has("dtype") ? graph::FromOnnxType(e.Int("dtype")) : x.dtype;
  REQUIRE(e, IsBurnType(dtype), "Burn has no type ", DataTypeName(dtype));
  e.Output(
      Cast(x.Then("ops::diagonals(&$0).equal_elem($1)", IntLiteral(e.Int("k")))
               .Typed(DATA_TYPE_BOOL),
           dtype));
}

void Trilu(Emitter& e) {
  const Term x = e.Let("x", e.Tensor(0));
  const std::string diagonal = e.Has(1) ? e.Number(1, DATA_TYPE_I64).code : "0";
  REQUIRE(e, x.rank() >= 2, "it needs matrices");
  e.Output(x.Then("$0.mask_fill(ops::diagonals(&$0).$1_elem($2), 0)",
                  e.Flag("upper") ? "lower" : "greater", diagonal));
}

void OneHot(Emitter& e) {
  const Term indices = Cast(e.Tensor(0, kNumber), DATA_TYPE_I64);
  const int axis = e.Axis(e.Int("axis"), indices.rank() + 1);
  const Term depth = e.Number(1, DATA_TYPE_I64);
  const Term values = e.Let("values", e.TensorLike(2, e.Input(2), 1));
  RETURN_IF_REFUSED(e);
  const int rank = indices.rank() + 1;
  const auto value = [&](int index) {
    Term picked = values.Then("$0.narrow(0, $1, 1)", index);
    picked.dims = {1};
    return Lift(picked, rank);
  };
  e.Output(value(0).Then("$0.mask_where(ops::one_hot($1, $2, $3), $4)",
                         InsertAxes(indices, {axis}), axis, depth, value(1)));
}

}  // namespace

std::vector<Operator> CreationOperators() {
  return {
      {"ConstantOfShape", ConstantOfShape},
      {"EyeLike", EyeLike},
      {"OneHot", OneHot},
      {"Range", Range},
      {"Trilu", Trilu},
  };
}

}  // namespace loadstone::burn
